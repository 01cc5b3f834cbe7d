"""Records as one long table."""

import math
from collections.abc import Sequence
from statistics import stdev
from typing import Any

import pandas as pd

from facefold.analysis.comparison import is_ranked
from facefold.analysis.grouping import DatasetResults, by_dataset
from facefold.analysis.metrics import METRICS
from facefold.analysis.settings import applied
from facefold.records.finding import Source, records_in
from facefold.records.record import Record


def results(folder: Source = None) -> pd.DataFrame:
    """Records as one table, with a row a record and scores as fractions.

    docs/records.md lists the columns.

    Args:
        folder: A folder with records at any depth, several, or what `evaluate` returned. By
            default this workspace, or else `evaluations/`.

    >>> table = facefold.results(facefold.evaluate("faces", "hog-svm", ["kfold", "loso"]))
    >>> table.pivot(index="method", columns="protocol", values="uar").shape
    (1, 2)
    """
    datasets = by_dataset(records_in(folder))
    scores = scores_table(datasets)
    settings = pd.DataFrame([applied(record) for own in datasets for record in own.in_order])
    return scores.join(settings.drop(columns=scores.columns, errors="ignore"))


def scores_table(datasets: Sequence[DatasetResults]) -> pd.DataFrame:
    """The columns that every record has."""
    return pd.DataFrame([_row(own, record) for own in datasets for record in own.in_order])


def _row(own: DatasetResults, record: Record) -> dict[str, Any]:
    run, metrics = record.run, record.metrics
    row = {
        "dataset": own.title,
        "method": own.name(record),
        "experiment": run["experiment"],
        "protocol": run["protocol"],
        "tells": run["tells"],
        "scored": run["scored"],
        "synthetic": own.synthetic,
        "ranked": is_ranked(record) and not own.synthetic,
        "seeds": len(run["seeds"]),
        **{key: metrics[key] for key in ("n", "accuracy")},
        **{f"interval_{key}": value for key, value in metrics["interval"].items()},
        **{key: metrics[key] for key in ("macro_f1", "weighted_f1", "mean_class_accuracy")},
        "missing": len(metrics["missing"]),
        "leaked": metrics["leak_free"]["leaked"],
        "leak_free_accuracy": metrics["leak_free"]["accuracy"],
        "seconds": run["seconds"],
        "device": run["device"],
    }
    for name in METRICS:
        score = own.score(record, name)
        row |= {name: score.value, f"{name}_low": score.low, f"{name}_high": score.high}
        row[f"{name}_sd"] = stdev(score.seeds) if len(score.seeds) > 1 else math.nan
    return row | {
        "train_dataset": run["dataset"]["name"] if run["test_dataset"] else None,
        "test_dataset": run["test_dataset"]["name"] if run["test_dataset"] else None,
        "made": run["made"],
        "folder": record.location,
        "command": run["command"],
    }
