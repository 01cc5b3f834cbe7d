"""One experiment without DVC: the same stages, records and logging."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from facefold.cache import cache_folder
from facefold.datasets.opening import open_other, open_raw
from facefold.errors import UserError
from facefold.evaluation.cached import prepared
from facefold.evaluation.experiment import Experiment
from facefold.evaluation.provenance import recipe_files
from facefold.files import value_digest
from facefold.progress import SILENT, Progress
from facefold.protocols.registry import default_protocols, make_folds
from facefold.records.record import Record
from facefold.report.verdict import claim_is
from facefold.settings.params import Study
from facefold.settings.paths import EVALUATIONS, workspace_root
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import load_recipe
from facefold.tracking import Tracker


def evaluate(
    path: str | PathLike[str],
    method: str | None = None,
    protocols: str | Sequence[str] = (),
    *,
    model: str | PathLike[str] | None = None,
    set: Mapping[str, Any] | None = None,
    seeds: Sequence[int] = (0,),
    folds: int = 5,
    cropped: bool = False,
    preparation: Mapping[str, Any] | None = None,
    test: str | PathLike[str] | None = None,
    test_cropped: bool = False,
    validation_only: bool = False,
    out: str | PathLike[str] = EVALUATIONS,
    threads: int | None = None,
    workers: int | None = None,
    progress: Progress = SILENT,
) -> list[Record]:
    """Evaluate `method` on the data set at `path`, and return one record a protocol.

    `set` changes the recipe, as in `{"training.epochs": 5}`. `preparation` takes the keys of a
    data set in `params.yaml`. `test` names a second set, for the protocol `cross-dataset`.
    `model` names a bundle to score in place of a method to train.
    """
    if model is not None:
        if method or protocols or set or test or list(seeds) != [0]:
            raise UserError("A finished --model takes no method, protocol, seed, --set or --test.")
        from facefold.evaluation.scoring import score_bundle

        return score_bundle(
            Path(path),
            Path(model),
            preparation or {},
            cropped=cropped,
            validation_only=validation_only,
            out=Path(out),
            progress=progress,
        )
    if method is None:
        raise UserError("Name a --method to train, such as hog-svm, or a finished --model.")
    changes = dict(set or {})
    recipe = load_recipe(method, changes, Path())
    protocols = [protocols] if isinstance(protocols, str) else list(protocols)
    options = {"seeds": list(seeds), "folds": folds, "threads": threads}
    study = Study.parse({**options, "protocols": protocols or ["holdout"]}, "")
    settings = Preparation.parse(preparation, "")

    opened = open_raw(Path(path), settings, cropped, progress)
    recipe = recipe.resolved(opened.clips)
    files = recipe_files(recipe)
    manifest = opened.manifest
    if not protocols:
        suited = ["cross-dataset"] if test else default_protocols(manifest, recipe.model.is_svm)
        study = study.model_copy(update={"protocols": suited})
    if "subject" not in manifest:  # Refuse before the faces are prepared, not after.
        for protocol in {"loso", "subject-kfold"}.intersection(study.protocols):
            make_folds(protocol, manifest)

    tracker = Tracker(workspace_root(), progress)
    train, other = prepared(opened, recipe.extraction, progress), None
    if test:
        tested = open_other(Path(test), settings, test_cropped, progress)
        other = prepared(tested, recipe.extraction, progress, train.faces)

    method = Path(method).stem if method.endswith((".yaml", ".yml")) else method
    variant = ", ".join(f"{key.rpartition('.')[2]}={value}" for key, value in changes.items())
    label = f"{method} ({variant})" if variant else method
    name = re.sub(r"[^\w-]+", "-", f"{train.name}-{method}")
    experiment = Experiment(name, method, label, recipe, study, train, other, validation_only)
    # Only the same experiment, run again, replaces its earlier records.
    inputs = [(data.faces.info["faces_digest"], data.raw) for data in (train, other) if data]
    suffix = value_digest([inputs, recipe.model_dump(), files, options, validation_only])[:6]
    target = Path(out, f"{name}-{suffix}")
    records = experiment.run(target, cache_folder(), workers, tracker.watch, progress)
    tracker.sync(records)
    return records


def headline(record: Record, claim: float | None = None) -> dict[str, Any]:
    """A record's main figures, as `evaluate --json` prints them."""
    run, metrics = record.run, record.metrics
    scores = ("n", "accuracy", "macro_f1", "mean_class_accuracy", "weighted_f1", "interval")
    return {
        "dataset": run["dataset"]["name"],
        "method": run["method"],
        "protocol": run["protocol"],
        **{key: metrics[key] for key in (*scores, "leak_free", "missing")},
        **{key: run[key] for key in ("tells", "scored", "seeds", "seconds", "device")},
        "synthetic": run["dataset"]["synthetic"],
        "record": record.folder.as_posix(),
        **({} if claim is None else {"claim": claim, "claim_is": claim_is(metrics, claim)}),
    }
