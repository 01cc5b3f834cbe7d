"""Tables as people save them. Every cell stays text, so `NA` and `007` remain names."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import pandas as pd

from facefold.datasets.cells import LAST_LINE, Rows, Source, faults_named, readings
from facefold.errors import UserError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".xls", ".ods")
# The columns that mark the output of `facefold predict`.
PREDICT_COLUMNS = {"source", "frame", "time", "track", "width", "height", "label", "detector"}
_HEADER_ROWS = 30  # How far down the header may stand.
_MOST_WORDS = 5  # In a header that spaces separate. More make a sentence.

Required = Sequence[str | tuple[str, ...]]


def read_table(path: Path, required: Required) -> pd.DataFrame:
    """A text, Excel, JSON Lines or Parquet table as stripped strings, under lower-cased headers.

    The header is the first row that has the `required` columns; a tuple asks for any one of its
    names. Empty cells are "", and empty rows and columns without a name are left out.
    """
    return read_numbered(path, required).reset_index(drop=True)


def read_numbered(source: Source, required: Required, may_be_empty: bool = False) -> pd.DataFrame:
    """As `read_table`, indexed by the row numbers that a spreadsheet shows, or by position."""
    path = name_of(source)
    with readings(source, _separators(source, required)) as choices:
        first, header, rows = _find_header(path, choices, required)
        names = [name for name in header if name]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UserError(f"{path} has two columns named '{repeated[0]}'; rename one.")
        width = max(column for column, name in enumerate(header) if name) + 1
        body = {}
        for number, row in enumerate(rows, first + 1 if isinstance(source, Path) else 0):
            cells = [cell.strip() for cell in row]
            if cells and cells[-1].endswith(LAST_LINE):
                raise UserError(f"{path}, row {number} has a quote that is not closed; close it.")
            if any(cells[width:]):
                raise UserError(
                    f"{path}, row {number} has more cells than the header; name every column, "
                    "and put quotes around cells that hold the separator."
                )
            cells = cells[:width] + [""] * (width - len(cells))
            if any(cells) and [cell.lower() for cell in cells] != header[:width]:
                body[number] = cells
    if not body and not may_be_empty:
        raise UserError(f"{path} has no rows below its header; add some.")
    # pandas gives such a name to the index that it wrote.
    names = [name for name in names if not re.fullmatch(r"unnamed: \d+", name)]
    return pd.DataFrame(list(body.values()), list(body), header[:width], dtype=str)[names]


def read_headless(path: Path, names: Sequence[str | None], separator: str = ",") -> pd.DataFrame:
    """A published list without a header, indexed by row number. None skips a column."""
    kept = {column: name for column, name in enumerate(names) if name}
    with faults_named(path):
        table = pd.read_csv(
            path, sep=separator, header=None, usecols=list(kept), dtype=str, na_filter=False
        )
    return table.rename(columns=kept).set_axis(range(1, len(table) + 1))


def read_lines(path: Path) -> pd.Series:
    """The lines of a plain list by their numbers, without empty ones and `#` comments."""
    with faults_named(path), path.open(encoding="utf-8-sig") as file:
        lines = {number: line.strip() for number, line in enumerate(file, 1)}
    return pd.Series({n: line for n, line in lines.items() if line and line[0] != "#"}, dtype=str)


def header_of(source: Source, required: Required) -> list[str]:
    """The first header that has these columns, or none. Only the first rows are read."""
    with readings(source, _separators(source, required)) as choices:
        heads = (_names(row) for rows in choices for row in islice(rows, _HEADER_ROWS))
        return next((header for header in heads if not _lacking(header, required)), [])


def has_columns(source: Source, required: Required) -> bool:
    return bool(header_of(source, required))


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, Path) else "The DataFrame"


def _separators(source: Source, required: Required) -> str:
    """Spaces separate only in a `.txt` file whose first line is a header that nothing else does."""
    if isinstance(source, Path) and source.suffix.lower() == ".txt":
        with readings(source, " ") as (rows,):
            first = _names(next(rows, []))
        is_header = 1 < len(first) <= _MOST_WORDS and all(map(str.isidentifier, first))
        if is_header and not _lacking(first, required):
            return " "
    return ",;\t|"


def _find_header(path: str, choices: list[Rows], required: Required) -> tuple[int, list[str], Rows]:
    """The header's row number, its names, and the rows below it."""
    found, seen = [], []
    for rows in choices:
        for number, row in enumerate(islice(rows, _HEADER_ROWS), 1):
            seen.append(header := _names(row))
            if any(header) and not _lacking(header, required):
                found.append((number, header, rows))
                break
    if len(found) > 1 and path.lower().endswith(".xlsx"):
        raise UserError(f"{path} has {len(found)} sheets with the needed columns; keep only one.")
    if found:
        return max(found, key=lambda reading: len(reading[1]))
    best = min(seen, key=lambda row: (len(_lacking(row, required)), -len(row)), default=[])
    if not any(best):
        raise UserError(f"{path} holds no table; put a header in its first row.")
    name = _lacking(best, required)[0]
    near = get_close_matches(name, best, n=1)
    cure = f"rename '{near[0]}'" if near else "add it to the header"
    raise UserError(f"{path} has no column '{name}' (found: {', '.join(best)[:200]}); {cure}.")


def _names(row: Sequence[str]) -> list[str]:
    return [cell.strip().lower() for cell in row]


def _lacking(header: list[str], required: Required) -> list[str]:
    choices = [(names,) if isinstance(names, str) else names for names in required]
    return [names[0] for names in choices if set(names).isdisjoint(header)]
