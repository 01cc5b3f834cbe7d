"""The files that `dvc metrics` and `dvc plots` read."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from facefold.files import write_json, write_text
from facefold.records.record import Record
from facefold.report import plots
from facefold.report.boards import Board, boards, caveat, experiment_names
from facefold.report.tables import to_csv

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


def write_dvc_outputs(records: Sequence[Record], folder: Path) -> None:
    """Write `metrics.json`, four CSV files, and the Vega-Lite templates that draw them.

    DVC's own templates tell revisions apart but not experiments, hence ours.
    """
    write_json(folder / "metrics.json", _metrics(records))
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in _COLUMNS}
    for board in boards(records):
        dataset = f"{board.title} (synthetic)" if board.synthetic else board.title
        for record in board.in_order:
            parts = [board.name(record), record.run["protocol"], caveat(record)]
            where = {"dataset": dataset, "result": ", ".join(filter(None, parts))}
            for name, own in _rows(board, record).items():
                rows[name] += [where | row for row in own]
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
        metrics.setdefault(names[record.run["experiment_key"]], {})[record.run["protocol"]] = scores
    return metrics


def _rows(board: Board, record: Record) -> dict[str, list[dict[str, Any]]]:
    metrics = record.metrics
    score = {"tells": record.run["tells"], "accuracy": metrics["accuracy"], **metrics["interval"]}
    rows = {
        "accuracy": [score],
        "curves": plots.mean_curves(record).reset_index().to_dict("records"),
    }
    if plots.is_searched(record):
        best = plots.best_so_far(record)
        rows["search"] = [{"trials": n, "best_so_far": value} for n, value in best.items()]
    if record is board.lead:
        rows["confusion"] = [
            {"label": label, "predicted": name, "count": n, "share": n / max(counts.sum(), 1)}
            for label, counts in plots.confusion(record).iterrows()
            for name, n in counts.items()
        ]
    return rows
