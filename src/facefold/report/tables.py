"""Methods against protocols, as plain text, Markdown, LaTeX or CSV."""

import textwrap
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd

from facefold.errors import UserError, suggest
from facefold.records.record import Record
from facefold.report.boards import Board, boards, caveat
from facefold.report.text import extent
from facefold.report.verdict import verdict_line, without_leaks
from facefold.report.wording import (
    CONFIDENCE,
    estimate,
    markdown,
    points,
    printable,
    unanswered,
)
from facefold.spreadsheets import inert

WIDTH = 100
_ROOM_FOR_NAMES = 24
_LEGEND = f"Accuracy, with its {CONFIDENCE}."
_CAVEATS = {
    "invalid": "invalid: copies of one picture are in training and test. Never ranked.",
    "validation": "validation: scored on validation samples, not on test samples. Never ranked.",
}
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's \\, a bare [ or * would be read as its argument.
    "]": "{]}",
    "*": "{*}",
}


def comparison(records: Sequence[Record], format: str) -> str:
    writers: dict[str, Callable[[Board], str]] = {
        "text": _text,
        "markdown": _markdown,
        "latex": _latex,
    }
    if format == "csv":
        return to_csv(scores(boards(records)))
    if format not in writers:
        raise UserError(f"There is no format '{format}'; {suggest(format, [*writers, 'csv'])}")
    return "\n\n".join(map(writers[format], boards(records))) + "\n"


def scores(shown: Sequence[Board]) -> pd.DataFrame:
    """One row a record, with scores as fractions."""
    return pd.DataFrame([_scores(board, record) for board in shown for record in board.in_order])


def to_csv(table: pd.DataFrame) -> str:
    return table.map(inert).to_csv(index=False, lineterminator="\n")


def _scores(board: Board, record: Record) -> dict[str, Any]:
    run, metrics = record.run, record.metrics
    free = metrics["leak_free"]
    return {
        "dataset": board.title,
        "method": board.name(record),
        **{key: run[key] for key in ("experiment", "protocol", "tells", "scored")},
        "synthetic": board.synthetic,
        "ranked": not (board.synthetic or caveat(record)),
        "seeds": len(run["seeds"]),
        **{key: metrics[key] for key in ("n", "accuracy")},
        **{f"interval_{key}": value for key, value in metrics["interval"].items()},
        **{key: metrics[key] for key in ("macro_f1", "weighted_f1", "mean_class_accuracy")},
        "missing": len(metrics["missing"]),
        "leaked": free["leaked"],
        "leak_free_accuracy": free["accuracy"],
        "seconds": run["seconds"],
        "device": run["device"],
    }


def _heading(board: Board) -> str:
    synthetic = " (synthetic)" if board.synthetic else ""
    return printable(f"{board.title}{synthetic}: {extent(board.audited.run['audit'])}")


def _grid(board: Board) -> list[list[str]]:
    """Two rows of headings, then one a method."""

    def cell(record: Record | None) -> str:
        return f"{estimate(record.metrics)} {caveat(record)}".strip() if record else "-"

    return [
        ["method", *(column.protocol for column in board.columns)],
        ["", *(column.tells for column in board.columns)],
        *([printable(row.name), *map(cell, row.cells)] for row in board.rows),
    ]


def _notes(board: Board) -> list[str]:
    notes = [
        f"{board.name(gap.new)}: known faces ({gap.known.run['protocol']}) minus new faces "
        f"({gap.new.run['protocol']}) is {points(gap.difference)}."
        for gap in board.gaps
    ]
    for record in board.in_order:
        classes = record.run["recipe"]["classes"]
        remarks = [
            classes and f"only {', '.join(classes)}",
            unanswered(record.metrics["missing"]),
            without_leaks(record),
        ]
        if any(remarks):
            where = f"{board.name(record)}, {record.run['protocol']}"
            notes.append(f"{where}: {'; '.join(filter(None, remarks))}.")
    notes += [_CAVEATS[mark] for mark in sorted(set(map(caveat, board.records)) - {""})]
    return [printable(note) for note in [*notes, verdict_line(board)]]


def _text(board: Board) -> str:
    # Without spaces, an interval that does not fit moves to the next line in one piece.
    grid = [[name, *(cell.replace(" to ", "-") for cell in cells)] for name, *cells in _grid(board)]
    widths = _widths(grid)
    table = [
        "  ".join(map(str.ljust, line, widths)).rstrip()
        for row in grid
        for line in zip_longest(*map(_wrap, row, widths), fillvalue="")
    ]
    heading = _wrap(f"{_heading(board)}. {_LEGEND}", WIDTH)
    notes = [line for note in _notes(board) for line in _wrap(note, WIDTH, indent="  ")]
    return "\n".join([*heading, "=" * WIDTH, *table, "-" * WIDTH, *notes])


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


def _markdown(board: Board) -> str:
    protocols, tells, *rows = _grid(board)
    head = [
        f"{name} ({what})" if what else name for name, what in zip(protocols, tells, strict=True)
    ]
    rule = ["---", *["---:"] * len(board.columns)]
    table = [f"| {' | '.join(map(markdown, row))} |" for row in (head, rule, *rows)]
    notes = [f"- {markdown(note)}" for note in _notes(board)]
    return "\n".join([f"### {markdown(_heading(board))}", "", _LEGEND, "", *table, "", *notes])


def _latex(board: Board) -> str:
    """A table for the booktabs package."""
    escapes = str.maketrans(_LATEX)
    rows = [" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in _grid(board)]
    caption = " ".join([f"{_heading(board)}.", _LEGEND, *_notes(board)]).translate(escapes)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\begin{{tabular}}{{l{'r' * len(board.columns)}}}",
            r"\toprule",
            *rows[:2],
            r"\midrule",
            *rows[2:],
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )
