"""Names for data sets and experiments that tell each from the others shown beside it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from facefold.analysis.comparison import grouped
from facefold.records.record import Record
from facefold.records.run import Run

_MOST_DIFFERENCES = 2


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


def setting(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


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
        ", ".join(f"{key.rpartition('.')[2]}={setting(own.get(key))}" for key in keys)
        for own in settings
    ]
    if len(keys) <= _MOST_DIFFERENCES and len(set(suffixes)) == len(runs):
        return suffixes
    return [run["experiment_key"][:6] for run in runs]
