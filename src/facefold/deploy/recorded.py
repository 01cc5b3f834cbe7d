"""From records back to the experiment that made them."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from facefold.auditing.workspace import changed_files
from facefold.datasets.load import crop, stored
from facefold.datasets.opening import open_raw
from facefold.datasets.store import Dataset
from facefold.errors import UserError, suggest
from facefold.evaluation.experiment import Experiment
from facefold.evaluation.method import Method
from facefold.models.fingerprint import fingerprint
from facefold.models.registry import build_estimator
from facefold.progress import Progress
from facefold.records.record import Record, record_folders
from facefold.records.run import DataInfo, data_sets
from facefold.settings.params import Params, Study
from facefold.settings.paths import RESULTS
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import Recipe


def find_records(experiment: Any, params: Params | None) -> list[Record]:
    """Those of one experiment that trained a model."""
    if isinstance(experiment, str | PathLike):
        known, name = params.every_experiment if params else {}, str(experiment)
        folder = RESULTS / name if name in known else Path(name)
        records = [Record(path) for path in record_folders(folder)]
        if not records and name in known:
            raise UserError(f"{name} has no results yet; run `dvc repro` first.")
        if not records:
            cure = suggest(name, known) if known else "give a folder that `evaluate` wrote."
            raise UserError(f"'{name}' is neither an experiment nor a folder of records; {cure}")
    else:
        records = list(experiment) if isinstance(experiment, list | tuple) else [experiment]
    if not records or not all(isinstance(record, Record) for record in records):
        raise UserError("Give what `evaluate` returned, a folder of records, or an experiment.")
    if len({record.run["experiment_key"] for record in records}) > 1:
        example = records[0].folder.parent
        raise UserError(f"These are several experiments; name the folder of one, as {example}.")
    if records[0].run["made"] != "trained":
        raise UserError(f"facefold trained no model for {records[0].folder}, so none is exported.")
    return records


def recorded_experiment(
    record: Record, model: Any, data: Dataset | Sequence[Dataset] | None, progress: Progress
) -> Experiment:
    """Refused unless its data, weights and code are still those that were evaluated."""
    run = record.run
    if changed := changed_files(record, Path()):
        raise _changed(changed[0], record)
    live: Experiment | None = record.experiment
    if "object" in run["code"]:
        if model is None and live is None:
            raise UserError(
                f"{run['method']} was a Python object, which no record holds; call "
                "facefold.export(records, model=...) with it."
            )
        model = live.method.estimator.template if live and model is None else model
        if fingerprint(model) != run["code"]["object"]:
            raise _changed("The model", record)
    elif model is not None:
        raise UserError(f"{run['experiment']} has a recipe, so export takes no model.")

    at_hand: list[Any] = []
    if data is not None:
        at_hand += data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(own, Dataset) for own in at_hand):
        raise UserError("`data` takes what `facefold.load` returned, or a list of those.")
    if live:
        at_hand += live.sets
    sets = [_dataset(stated, at_hand, record, progress) for stated in data_sets(run)]
    test = sets.pop() if run["test_dataset"] else None
    estimator = build_estimator(Recipe.parse(run["recipe"], record.folder), model)
    source = None if model is not None else run["method"]
    method = Method(run["method"], estimator, all(own.clips for own in sets), source, {})
    study = Study(seeds=run["seeds"][:1])
    return Experiment(run["experiment"], run["label"], method, sets, test, [], study)


def _dataset(
    stated: DataInfo, at_hand: list[Dataset], record: Record, progress: Progress
) -> Dataset:
    if stated["path"]:
        at_hand = [own for own in [stored(stated["name"])] if own.folder.exists()]
    for data in at_hand:
        if data.info["faces_digest"] == stated["faces_digest"]:
            return replace(data, name=stated["name"])
    if not stated["path"]:
        raise UserError(
            f"{stated['name']} came from Python; call facefold.export(records, data=...) with it."
        )
    path = Path(stated["archive"]["file"] if stated["archive"] else stated["path"])
    data = crop(open_raw(path, Preparation.parse(stated["preparation"], path)), progress)
    if data.info["faces_digest"] != stated["faces_digest"]:
        raise _changed(f"The data of {stated['name']}", record)
    return replace(data, name=stated["name"])


def _changed(what: str, record: Record) -> UserError:
    return UserError(
        f"{what} changed after it was evaluated; run {record.run['experiment']} again, so that "
        "the card describes the model."
    )
