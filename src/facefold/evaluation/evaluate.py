"""Experiments without DVC: the same fits, records and logging."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.errors import UserError
from facefold.evaluation.expanding import check_request
from facefold.evaluation.experiment import Experiment, refuse_idle_device
from facefold.evaluation.request import Request
from facefold.files import value_digest
from facefold.models.fingerprint import fingerprint
from facefold.progress import SILENT, Progress
from facefold.protocols.registry import check_protocols
from facefold.records.record import Record
from facefold.settings.params import Study, variants
from facefold.settings.paths import EVALUATIONS, workspace_root
from facefold.settings.schema import dotted, plain
from facefold.tracking import Tracker


def evaluate(
    data: Any,
    method: Any = None,
    protocols: Any = (),
    *,
    model: str | PathLike[str] | None = None,
    predictions: str | PathLike[str] | pd.DataFrame | None = None,
    set: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (0,),
    folds: int = 5,
    cropped: bool = False,
    preparation: Mapping[str, Any] | None = None,
    test: Any = None,
    test_cropped: bool = False,
    validation_only: bool = False,
    name: str | None = None,
    out: str | PathLike[str] = EVALUATIONS,
    threads: int | None = None,
    workers: int | None = None,
    device: str | None = None,
    track: bool = True,
    progress: Progress = SILENT,
) -> list[Record]:
    """Evaluate a method on a data set, and return one record a protocol.

    Args:
        data: A path, a DataFrame of paths, or what `load` returned. A list of them is pooled.
        method: A recipe's name or file, a scikit-learn classifier, or the class of an `nn.Module`
            or a LightningModule. A list runs each.
        protocols: Names, or scikit-learn splitters. By default, those that suit the data.
        model: In place of a method, a bundle to score without training.
        predictions: In place of a method, a table with `id` or `path`, labels in `predicted` or
            probabilities, and `fold` and `seed` where there are any.
        set: Changes to the recipe, as in `{"training.epochs": 5}`.
        grid: Values for each of some settings. Every combination is an experiment of its own.
        seeds: Each seed fits every fold again. The folds themselves stay the same.
        folds: The number of folds, for the k-fold protocols.
        cropped, test_cropped: Whether the files of `data`, or of `test`, hold face crops already.
        preparation: How to read the files: the keys of a data set in `params.yaml`.
        test: Another data set to test on, or a list of them.
        validation_only: Score each fold's validation samples, and predict no test sample.
        name: What the method is called in the report.
        out: The folder for the records.
        threads: Threads a fit. A network's results depend on it.
        workers: Fits at a time. By default, as many as fill the cores or the GPUs.
        device: `auto`, `cpu`, `mps`, `cuda` for every GPU, or some of them, as `cuda:0,1`.
        track: Whether to log to MLflow.

    >>> records = facefold.evaluate("faces", "hog-svm", ["kfold", "loso"])
    >>> [record.run["tells"] for record in records]
    ['known faces', 'new faces']
    """
    request = Request(
        _several(data), _several(test), dict(preparation or {}), cropped, test_cropped, progress
    )
    methods, protocols = _several(method), _several(protocols)
    changes, grid = _settings(set, "set"), _settings(grid, "grid")
    means = {"threads": threads, "workers": workers, "device": device}
    study = Study.parse({"seeds": _several(seeds), "folds": folds, **means}, "")
    check_protocols(protocols, folds)
    if Path(out).is_file():
        raise UserError(f"{out} is a file; --out takes the folder for records.")
    if not methods and "model.class" in changes:
        methods = [changes.pop("model.class")]
    if name and len(methods) > 1:
        raise UserError("A --name is for one method; run the others by themselves.")
    training = {
        "method": methods,
        "--set": changes,
        "--grid": grid,
        "seed": study.seeds != [0],
        "--test": request.tests,
        "second data set": request.sources[1:],
        "--threads": threads,
    }
    tracker = Tracker(workspace_root(), progress) if track else None
    if tracker:
        tracker.prepare()

    if predictions is not None:
        idle = {
            "--model": model,
            "--validation-only": validation_only,
            "--workers": workers,
            "--device": device,
        }
        _refuse("--predictions", {**training, **idle, "second protocol": protocols[1:]})
        check_request(1, 0, protocols, validation_only)
        if folds != 5 and not protocols:
            raise UserError("--folds has no effect on --predictions unless you name a --protocol.")
        records = [request.record(predictions, name, protocols, folds, Path(out))]
        if tracker:
            tracker.sync(records)
        return records
    if model is not None:
        _refuse("A finished --model", {**training, "protocol": protocols, "--folds": folds != 5})
        experiments = [request.scoring(model, name, validation_only, study.device)]
    elif methods:
        check_request(len(request.sources), len(request.tests), protocols, validation_only)
        settings = [{**changes, **variant} for variant in variants(grid, changes)]
        experiments = list(
            request.trainings(methods, settings, name, protocols, study, validation_only)
        )
        check_protocols([own for each in experiments for own in each.protocols], folds)  # Defaults.
    else:
        raise UserError("Name a --method to train, such as hog-svm, a --model or --predictions.")

    refuse_idle_device(experiments, study.device)
    records = []
    for experiment in experiments:
        own = experiment.run(Path(out, _folder(experiment)), tracker, progress)
        if tracker:
            tracker.sync(own)
        records += own
    return records


def _settings(given: Any, argument: str) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise UserError(f"`{argument}` takes a dictionary whose keys are settings, not {given!r}.")
    return dotted(plain(given or {}, argument))


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return value.tolist()
    items = list(value) if isinstance(value, list | tuple | range) else [value]
    return [item for n, item in enumerate(items) if not _is_repeat(item, items[:n])]


def _is_repeat(item: Any, earlier: list[Any]) -> bool:
    plain = [other for other in earlier if isinstance(other, str | PathLike)]
    return isinstance(item, str | PathLike) and item in plain


def _refuse(what: str, given: Mapping[str, Any]) -> None:
    for option, value in given.items():
        if value:
            raise UserError(f"{what} takes no {option}, as nothing is trained.")


def _folder(experiment: Experiment) -> str:
    """Only the same experiment, run again, replaces its earlier records."""
    method, study, sets = experiment.method, experiment.study, experiment.sets
    own_code = {
        key: value for key, value in method.code.items() if key not in ("facefold", "sampler")
    }
    splitters = [fingerprint(each) for each in experiment.protocols if not isinstance(each, str)]
    identity = [
        [(data.info["faces_digest"], data.raw) for data in sets],
        [method.recipe.model_dump(), own_code, splitters],
        [study.seeds, study.folds, study.threads, experiment.validation_only],
    ]
    if model := sets[0].info.get("identity_digest"):
        identity.append([model])
    return f"{experiment.name}-{value_digest(identity)[:6]}"
