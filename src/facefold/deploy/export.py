"""An experiment's final model as a bundle."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from facefold.datasets.joining import Selection
from facefold.datasets.opening import open_raw
from facefold.datasets.store import Dataset
from facefold.deploy.card import model_card
from facefold.deploy.final import FinalModel, final_model
from facefold.deploy.graph import bundle_graph
from facefold.deploy.recorded import find_records, recorded_experiment
from facefold.devices import computing_on
from facefold.errors import UserError
from facefold.evaluation.experiment import refuse_idle_device
from facefold.features.extract import Extractor
from facefold.inference.bundle import BUNDLES, Bundle, Crops, Description, check_target
from facefold.media import MediaError
from facefold.progress import SILENT, Progress
from facefold.protocols.references import REFERENCE
from facefold.records.record import Record
from facefold.settings.params import Export, load_params
from facefold.settings.paths import is_workspace, workspace_root
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import FER_LAYOUTS
from facefold.spinning import spinning_only_when_idle
from facefold.tracking.registry import register

_CHECKED = 16  # Samples on which bundle and model must agree,
_TOLERANCE = 0.05  # in probability. A frozen backbone's features are stored rounded.


def export(
    experiment: str | PathLike[str] | Record | Sequence[Record],
    out: str | PathLike[str] | None = None,
    *,
    name: str | None = None,
    balance: float | None = None,
    model: Any = None,
    data: Dataset | Sequence[Dataset] | None = None,
    device: str | None = None,
    track: bool = True,
    progress: Progress = SILENT,
) -> Path:
    """Fit an experiment's final model, write it as a bundle, and return the bundle's folder.

    Args:
        experiment: What `evaluate` returned, a folder of records, or a name in `params.yaml`.
        out: The bundle's folder. By default, `bundles/EXPERIMENT`.
        name: Its name on its card and in MLflow.
        balance: The class shares that it expects: from 0, the training data's, to 1, equal ones.
        model, data: The objects that were evaluated, if the records come from another process.
        device: Where the final model is fitted, as in `evaluate`.
        track: Whether to register it in MLflow.

    >>> bundle = facefold.export(facefold.evaluate("faces", "hog-svm", "loso"))
    >>> facefold.Predictor(bundle, cropped=True)("faces/P01/happiness-1.png")[0].label
    'happiness'
    """
    params = load_params(Path()) if is_workspace(Path()) else None
    records = find_records(experiment, params)
    run = records[0].run
    scheduled = params.exports.get(experiment) if params and isinstance(experiment, str) else None
    choices = {key: v for key, v in {"name": name, "balance": balance}.items() if v is not None}
    settings = Export.parse({**(scheduled or Export()).model_dump(), **choices}, "")
    if scheduled and scheduled != settings and not out:
        raise UserError(f"DVC keeps {BUNDLES}/{experiment}; edit its `exports`, or give --out.")
    own_name = run["experiment"].replace("/", "-")
    folder = Path(out or BUNDLES / own_name)
    check_target(folder)

    recorded = recorded_experiment(records[0], model, data, progress)
    refuse_idle_device([recorded], device)
    entry = params.every_experiment.get(run["experiment"].partition("/")[0]) if params else None
    with computing_on(device or (entry and entry.device)), spinning_only_when_idle():
        final = final_model(recorded, records, progress)
        bundle = _bundle(final, settings.name or own_name, records)
    if settings.balance:
        description = replace(bundle.description, offsets=_offsets(final, settings.balance))
        bundle = Bundle(description, bundle.model)
    bundle.save(folder, model_card(bundle.description, records, final.scored_by), final.seen)
    if track and (uri := register(folder, workspace_root(), progress)):
        progress.notice(f"MLflow: {uri}")
    return folder


def _bundle(final: FinalModel, name: str, records: list[Record]) -> Bundle:
    """Refused unless it answers as the model does."""
    model, development, first = final.tuned.model, final.fit.development, final.selection.sets[0]
    extractor = Extractor(model.recipe.extraction, final.selection.shape)
    # The first set's rows come first, and are numbered as its own.
    rows = development.rows[development.rows < len(first)][::-1]
    if centre_on := model.recipe.centre_on:
        rows, references = _of_one_subject(final.selection, rows)
    rows = np.resize(rows, _CHECKED)
    faces = first.faces[rows]
    graph = bundle_graph(model, extractor, faces[:2], development.features.values[rows[:2]])
    description = Description(
        name,
        list(development.labels),
        _crops(first),
        extractor.preprocessing,
        model.temperature,
        centre_on=centre_on,
        origin=_origin(records, final),
    )
    bundle = Bundle(description, graph)
    ready = bundle.centred(first.faces[references]) if centre_on else bundle
    gap = abs(ready.probabilities(faces) - model.predict_proba(development.features, rows)).max()
    if gap > _TOLERANCE:
        raise UserError(f"The model's probabilities differ by {gap:.2f} once it is in ONNX.")
    return bundle


def _of_one_subject(selection: Selection, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of `rows` that show the subject of the first, and the rows that centre them."""
    manifest = selection.manifest.set_index(selection.places)
    own = manifest[manifest["subject"] == manifest["subject"].loc[rows[0]]]
    return rows[np.isin(rows, own.index)], own.index[own[REFERENCE]].to_numpy()


def _offsets(final: FinalModel, balance: float) -> list[float]:
    """A class that training lacked is not rare but unknown, and gains nothing."""
    train = final.fit.development.take(np.arange(final.fit.training_count))
    learned = np.isin(np.arange(train.classes), train.targets)
    return (balance * np.log(train.class_weights()) * learned).tolist()


def _crops(data: Dataset) -> Crops:
    _, frames, size, *_ = data.faces.shape
    preparation = Preparation.parse(data.info["preparation"], data.name)
    defines_the_crop = data.info["layout"] in FER_LAYOUTS and preparation.detector == "none"
    crops = Crops(size, preparation.align, None if defines_the_crop else preparation.detector)
    if frames == 1:
        return crops
    if not data.path:
        raise UserError("A bundle must know how long a clip lasts; load the clips from a path.")
    raw = open_raw(Path(data.path), preparation)
    lengths = []
    for row in range(0, len(raw.manifest), max(1, len(raw.manifest) // 16)):
        with suppress(MediaError):
            first, last = raw.frames(row, 2)
            lengths.append(last.time - first.time)
    return replace(crops, frames=frames, seconds=float(np.median(lengths or [0])))


def _origin(records: list[Record], final: FinalModel) -> dict[str, Any]:
    run, recipe = records[0].run, final.fit.estimator.recipe
    # Where the weights lay is the exporter's own business.
    weights = {"model.weights": recipe.model.weights, "input.weights": recipe.input.weights}
    weights["training.teacher"] = recipe.training.teacher
    names = {key: Path(path).name for key, path in weights.items() if path}
    return {
        "experiment": run["experiment"],
        "method": run["method"],
        "versions": final.versions,
        "recipe": recipe.changed(names).model_dump(),
        "dataset": {key: dict(run["dataset"])[key] for key in ("name", "layout", "raw_digest")},
        "trained_on": [part.for_bundle() for part in final.trained_on],
        "records": {record.run["protocol"]: record.run["key"] for record in records},
        "samples": len(final.fit.development),
        "seed": final.fit.seed,
        "chosen": final.tuned.chosen,
    }
