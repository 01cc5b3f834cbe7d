"""The plots that compare records, and every plot as a file or as a Matplotlib figure."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from facefold.analysis.comparison import grouped
from facefold.analysis.grouping import DatasetResults, by_dataset
from facefold.analysis.matrix import Matrix, matrices
from facefold.files import value_digest
from facefold.records.finding import Source, records_in
from facefold.records.record import Record
from facefold.report import plots, trials
from facefold.report.charts import Dots, Heatmap, Lines
from facefold.report.drawing import Plot
from facefold.report.wording import CONFIDENCE, NEW, capitalised, marks, percent, slug, tone

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TONES = {"new": "#14688c", "known": "#a35c08", "unknown": "#74549a", "invalid": "#b3303f"}
_PAGE_ONLY = ("stress", "attributes")  # Every evaluation would wait for them.


def figures(folder: Source = None, metric: str = "accuracy") -> dict[str, "Figure"]:
    """Every figure of the report as a Matplotlib figure, by the name of its download.

    Args:
        folder: As for `results`.
        metric: `accuracy`, `uar` or `macro_f1`.

    >>> figures = facefold.figures(facefold.evaluate("faces", "hog-svm", "loso"))
    >>> figures["faces-hog-svm-loso-confusion"].savefig("confusion.pdf")
    """
    datasets = by_dataset(records_in(folder), metric)
    found: list[Plot] = [matrix_plot(matrix) for matrix in matrices(datasets)]
    for own in datasets:
        found += filter(None, [scores_plot(own), learning_curve(own), *searches(own)])
        found += [plot for record in own.in_order for plot in named_plots(own, record).values()]
    drawn: dict[str, Figure] = {}
    for plot in found:
        name = plot.name
        while name in drawn:  # Two methods whose names differ only in punctuation.
            name += "-again"
        drawn[name] = plot.figure()
    return drawn


def record_figures(record: Record) -> dict[str, bytes]:
    """SVG by file name. None shows a face, so they may go to any server."""
    shown = [plot for plot in plots.record_plots(record).values() if plot.name not in _PAGE_ONLY]
    return {f"{plot.name}.svg": plot.svg().encode() for plot in shown}


def file_stem(own: DatasetResults, record: Record) -> str:
    return slug(own.title, own.name(record), record.run["protocol"])


def named_plots(own: DatasetResults, record: Record) -> dict[str, Plot]:
    return {
        name: replace(plot, name=f"{file_stem(own, record)}-{name}")
        for name, plot in plots.record_plots(record).items()
    }


def scores_plot(own: DatasetResults) -> Dots | None:
    names = {column: ": ".join(column) for column in own.columns}
    rows = [
        {"method": _method(own, record), "protocol": names[column], **_score(own, record)}
        for row in own.rows
        for column, record in zip(own.columns, row.cells, strict=True)
        if record
    ]
    if not rows:
        return None
    return Dots(
        name=slug(own.title, own.metric),
        title=f"{capitalised(own.metric_title)}, with its {CONFIDENCE}",
        about=own.marked_title,
        data=pd.DataFrame(rows),
        row="method",
        value=own.metric_title,
        series="protocol",
        colours={name: _TONES[tone(column.tells)] for column, name in names.items()},
    )


def learning_curve(own: DatasetResults) -> Lines | None:
    rows = [
        {"method": _method(own, record), "training subjects": number, **_score(own, record)}
        for curve in own.curves.values()
        for number, record in curve.items()
    ]
    if not rows:
        return None
    return Lines(
        name=slug(own.title, "learning curve"),
        title=f"Learning curve, with each point's {CONFIDENCE}",
        about=own.marked_title,
        data=pd.DataFrame(rows),
        x=("training subjects", "whole"),
        y=(own.metric_title, "share"),
        series="method",
        style="path",
    )


def matrix_plot(matrix: Matrix) -> Heatmap:
    rows: list[tuple[str, str, float | None, str]] = []
    for train, cells in zip(matrix.names, matrix.cells, strict=True):
        for test, cell in zip(matrix.names, cells, strict=True):
            if cell is None:
                rows.append((train, test, None, "not run"))
                continue
            lines = [percent(cell.score.value), f"{cell.classes} classes"]
            if train == test:
                lines.append(cell.record.run["protocol"])
            if cell.record.run["tells"] not in NEW:
                lines.append("not new faces")
            rows.append((train, test, cell.score.value, "\n".join(lines)))
    return Heatmap(
        name=slug(matrix.method, "matrix"),
        title="Across data sets",
        about=matrix.marked_method,
        data=pd.DataFrame(rows, columns=["trained on", "tested on", matrix.metric_title, "text"]),
        down="trained on",
        across="tested on",
        value=matrix.metric_title,
        text="text",
    )


def searches(own: DatasetResults) -> Iterator[Lines]:
    """Samplers share a plot where their records differ in nothing else."""

    def terms(record: Record) -> str:
        run, recipe = record.run, record.run["recipe"]
        shared = [run["protocol"], run["test_digest"], run["seeds"], run["folds"]]
        shared.append(run["code"].get("files"))
        search = recipe["search"] | {"sampler": None}
        return value_digest([shared, run["dataset"]["faces_digest"], recipe | {"search": search}])

    searched = sorted(filter(trials.is_searched, own.records), key=trials.sampler)
    for records in grouped(searched, terms):
        if len(records) > 1:
            run = records[0].run
            about = f"{run['method']} on {own.marked_title}: {run['protocol']}"
            yield trials.search_progress(records, f"{file_stem(own, records[0])}-samplers", about)


def _method(own: DatasetResults, record: Record) -> str:
    """With its marks, but for `invalid`, which the protocol's legend says."""
    return ", ".join([own.name(record), *(mark for mark in marks(record) if mark != "invalid")])


def _score(own: DatasetResults, record: Record) -> dict[str, Any]:
    score = own.score(record)
    return {own.metric_title: score.value, "low": score.low, "high": score.high}
