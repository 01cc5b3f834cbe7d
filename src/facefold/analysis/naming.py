"""Names for data sets and experiments that tell each from the others shown beside it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from facefold.analysis.comparison import grouped
from facefold.files import value_digest
from facefold.protocols.registry import counts_folds
from facefold.records.record import Record
from facefold.records.run import Run

_MOST_DIFFERENCES = 2
# These go unsaid, so that a method keeps its name from one data set to the next.
_USUAL = {"seeds": [0], "folds": 5, "scored": "test"}


def data_title(run: Run) -> str:
    title = " + ".join(data["name"] for data in [run["dataset"], *run["more_datasets"]])
    return f"{title}, tested on {run['test_dataset']['name']}" if run["test_dataset"] else title


def experiment_names(
    records: Iterable[Record], field: Literal["label", "experiment"]
) -> dict[str, str]:
    """Each experiment's `field` by its key; equal ones gain what tells them apart."""
    runs = {record.run["experiment_key"]: record.run for record in records}
    names = {}
    for alike in grouped(runs.values(), lambda run: run[field]):
        for run, suffix in zip(alike, _differences(alike), strict=True):
            names[run["experiment_key"]] = f"{run[field]} [{suffix}]" if suffix else run[field]
    return names


def row_experiments(records: Iterable[Record]) -> dict[Record, str]:
    """The records to show, each with the key of the experiment in whose row it stands.

    The number of folds belongs to a protocol. So experiments that differ in nothing else share a
    row, with one record of a protocol such as LOSO, unless two took one that counts its folds.
    """
    rows: dict[Record, str] = {}
    for alike in grouped(records, _all_but_folds):
        counted = [record for record in alike if counts_folds(record.run["protocol"])]
        folds = {record.run["experiment_key"]: record.run["folds"] for record in alike}
        protocols = {record.run["protocol"] for record in counted}
        if len(set(folds.values())) < len(folds) or len(protocols) < len(counted):
            rows |= {record: record.run["experiment_key"] for record in alike}
            continue
        key = (counted or alike)[0].run["experiment_key"]
        alike.sort(key=lambda record: record.run["experiment_key"] == key)  # The last one stays.
        by_protocol = {record.run["protocol"]: record for record in alike}
        rows |= dict.fromkeys(by_protocol.values(), key)
    return rows


def setting(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _all_but_folds(record: Record) -> str:
    run = dict(record.run)
    names = ("experiment", "label", "recipe", "seeds", "scored", "code", "material_digest")
    return value_digest([run[name] for name in names])


def _differences(runs: Sequence[Run]) -> list[str]:
    """The few settings in which `runs` differ, or else the start of their keys."""
    settings = [
        run["settings"]
        | run["dataset"]["preparation"]
        | {"seeds": run["seeds"], "folds": run["folds"], "scored": run["scored"]}
        for run in runs
    ]
    keys = sorted({key for own in settings for key in own})
    keys = [key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)]
    suffixes = [
        ", ".join(
            f"{key.rpartition('.')[2]}={setting(own.get(key))}"
            for key in keys
            if key not in _USUAL or own[key] != _USUAL[key]
        )
        for own in settings
    ]
    if len(keys) <= _MOST_DIFFERENCES and len(set(suffixes)) == len(runs):
        return suffixes
    return [run["experiment_key"][:6] for run in runs]
