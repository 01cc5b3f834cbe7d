"""The files that `dvc metrics` and `dvc plots` read."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from facefold.analysis.grouping import DatasetResults, by_dataset
from facefold.analysis.naming import experiment_names
from facefold.files import write_json, write_text
from facefold.records.record import Record
from facefold.report import plots, trials
from facefold.report.tables import to_csv
from facefold.report.wording import marks

_DIGITS = 4
_COLUMNS = {
    "accuracy": ["dataset", "result", "tells", "accuracy", "low", "high"],
    "curves": [
        "dataset",
        "result",
        "epoch",
        "validation_accuracy",
        "train_loss",
        "validation_loss",
    ],
    "search": ["dataset", "result", "trials", "best_so_far"],
    "confusion": ["dataset", "result", "label", "predicted", "count", "share"],
}


def write_dvc_outputs(records: Sequence[Record], folder: Path, metric: str = "accuracy") -> None:
    """Write `metrics.json`, four CSV files, and the Vega-Lite templates that draw them.

    DVC's own templates tell revisions apart but not experiments, hence ours.
    """
    write_json(folder / "metrics.json", _metrics(records))
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in _COLUMNS}
    for own in by_dataset(records, metric):  # It decides which result leads.
        for record in own.in_order:
            parts = [own.name(record), record.run["protocol"], *marks(record)]
            where = {"dataset": own.marked_title, "result": ", ".join(parts)}
            for name, found in _rows(own, record).items():
                rows[name] += [where | row for row in found]
    for name, columns in _COLUMNS.items():
        table = pd.DataFrame(rows[name], columns=columns).round(_DIGITS)
        write_text(folder / f"{name}.csv", to_csv(table))
    for name in ("intervals", "lines", "matrix"):
        template = files("facefold.report") / "templates" / f"{name}.vl.json"
        write_text(folder / "vega" / f"{name}.json", template.read_text("utf-8"))


def _metrics(records: Sequence[Record]) -> dict[str, Any]:
    names = experiment_names(records, "experiment")
    metrics: dict[str, Any] = {}
    for record in sorted(
        records, key=lambda r: (names[r.run["experiment_key"]], r.run["protocol"])
    ):
        scores = {key: round(record.metrics[key], _DIGITS) for key in ("accuracy", "macro_f1")}
        scores["uar"] = round(record.metrics["mean_class_accuracy"], _DIGITS)
        metrics.setdefault(names[record.run["experiment_key"]], {})[record.run["protocol"]] = scores
    return metrics


def _rows(own: DatasetResults, record: Record) -> dict[str, list[dict[str, Any]]]:
    metrics = record.metrics
    score = {"tells": record.run["tells"], "accuracy": metrics["accuracy"], **metrics["interval"]}
    rows = {
        "accuracy": [score],
        "curves": plots.mean_curves(record).reset_index().to_dict("records"),
    }
    if trials.is_searched(record):
        best = trials.best_so_far(record)
        rows["search"] = [{"trials": n, "best_so_far": value} for n, value in best.items()]
    if record is own.lead:
        rows["confusion"] = plots.confusion(metrics).to_dict("records")
    return rows
