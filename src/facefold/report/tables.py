"""The comparison as plain text, Markdown, LaTeX or CSV."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import pandas as pd

from facefold.analysis.grouping import DatasetResults, by_dataset
from facefold.analysis.matrix import Cell, Matrix, matrices
from facefold.analysis.results import scores_table
from facefold.errors import UserError, suggest
from facefold.records.record import Record
from facefold.report.latex import latex
from facefold.report.notes import gap_lines, matrix_notes, score_notes
from facefold.report.text import extent
from facefold.report.verdict import verdict_line
from facefold.report.wording import CONFIDENCE, capitalised, markdown, marks, printable, scored
from facefold.spreadsheets import inert

WIDTH = 100
_ROOM_FOR_NAMES = 24


class Table(NamedTuple):
    heading: str
    legend: str
    grid: list[list[str]]  # Two rows of headings, and then the body.
    notes: list[str]


def comparison(records: Sequence[Record], format: str, metric: str = "accuracy") -> str:
    datasets = by_dataset(records, metric)
    if format == "csv":
        return to_csv(scores_table(datasets))
    if format == "latex":
        return latex(datasets)
    writers = {"text": _text, "markdown": _markdown}
    if format not in writers:
        cure = suggest(format, [*writers, "latex", "csv"])
        raise UserError(f"There is no format '{format}'; {cure}")
    tables = [table for own in datasets for table in _tables(own)]
    tables += map(_matrix, matrices(datasets))
    return "\n\n".join(map(writers[format], tables)) + "\n"


def to_csv(table: pd.DataFrame) -> str:
    return table.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def _tables(own: DatasetResults) -> Iterator[Table]:
    def cell(record: Record | None) -> str:
        if record is None:
            return "-"
        return " ".join([scored(own.score(record)), *marks(record)])

    heading, legend = f"{own.marked_title}: {extent(own.extent)}", _legend(own.metric_title)
    if own.rows:
        grid = [
            ["method", *(column.protocol for column in own.columns)],
            ["", *(column.tells for column in own.columns)],
            *([row.name, *map(cell, row.cells)] for row in own.rows),
        ]
        notes = [*gap_lines(own), *score_notes(own, own.in_table), verdict_line(own)]
        yield Table(heading, legend, grid, notes)
    if own.curves:
        grid = [["training subjects", *own.curves], [""] * (len(own.curves) + 1)]
        for size in own.curve_sizes:
            grid.append([str(size), *(cell(curve.get(size)) for curve in own.curves.values())])
        yield Table(f"Learning curve on {heading}", legend, grid, score_notes(own, own.on_curves))


def _matrix(matrix: Matrix) -> Table:
    def text(cell: Cell | None) -> str:
        return f"{scored(cell.score)} {cell.classes} classes" if cell else "-"

    grid = [["trained on", *matrix.names], ["", *("tested" for _ in matrix.names)]]
    grid += [[name, *map(text, row)] for name, row in zip(matrix.names, matrix.cells, strict=True)]
    heading = f"{matrix.marked_method} across data sets"
    return Table(heading, _legend(matrix.metric_title), grid, matrix_notes(matrix))


def _legend(metric_title: str) -> str:
    return f"{capitalised(metric_title)}, with its {CONFIDENCE}."


def _text(table: Table) -> str:
    # Without spaces, an interval that does not fit moves to the next line in one piece.
    grid = [[printable(re.sub(r"(\.\d) to (?=\d)", r"\1-", c)) for c in row] for row in table.grid]
    widths = _widths(grid)
    body = [
        "  ".join(map(str.ljust, line, widths)).rstrip()
        for row in grid
        for line in zip_longest(*map(_wrap, row, widths), fillvalue="")
    ]
    heading = _wrap(printable(f"{table.heading}. {table.legend}"), WIDTH)
    notes = [line for note in table.notes for line in _wrap(printable(note), WIDTH, indent="  ")]
    return "\n".join([*heading, "=" * WIDTH, *body, "-" * WIDTH, *notes])


def _widths(grid: list[list[str]]) -> list[int]:
    """To leave the names room, what each protocol tells wraps first, and then the scores."""
    names, *columns = zip(*grid, strict=True)
    longest = max(map(len, names))
    for whole in (
        columns,
        [(protocol, *cells) for protocol, _, *cells in columns],
        [tuple(" ".join(column).split()) for column in columns],
    ):
        widths = [max(map(len, texts)) for texts in whole]
        room = WIDTH - sum(widths) - 2 * len(widths)
        if room >= min(longest, _ROOM_FOR_NAMES):
            break
    return [min(longest, max(room, _ROOM_FOR_NAMES // 2)), *widths]


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False)


def _markdown(table: Table) -> str:
    names, remarks, *rows = table.grid
    head = [f"{name} ({what})" if what else name for name, what in zip(names, remarks, strict=True)]
    rule = ["---", *("---:" for _ in names[1:])]
    body = [f"| {' | '.join(map(markdown, row))} |" for row in (head, rule, *rows)]
    notes = [f"- {markdown(note)}" for note in table.notes]
    lines = [f"### {markdown(table.heading)}", "", table.legend, "", *body, "", *notes]
    return "\n".join(lines).rstrip()
