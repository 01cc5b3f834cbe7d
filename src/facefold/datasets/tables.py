"""Tables as people save them. Every cell stays text, so `NA` and `007` remain names."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from facefold.errors import UserError
from facefold.media.frames import check_file

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".xls", ".ods")
MAX_TABLE_BYTES = 1_000_000_000
_HEADER_ROWS = 30  # How far down the header may stand.
_LAST_LINE = "\uffff"  # Unicode keeps this code out of texts.

Required = Sequence[str | tuple[str, ...]]
Rows = Iterator[Sequence[str]]


def read_table(path: Path, required: Required) -> pd.DataFrame:
    """A CSV, TSV, Excel or Parquet table as stripped strings, under lower-cased headers.

    The header is the first row that has the `required` columns; a tuple asks for any one of its
    names. Empty cells are "", and empty rows and columns without a name are left out.
    """
    return read_numbered(path, required).reset_index(drop=True)


def read_numbered(path: Path, required: Required) -> pd.DataFrame:
    """As `read_table`, indexed by the row numbers that a spreadsheet shows."""
    with _readings(path) as readings:
        first, header, rows = _find_header(path, readings, required)
        names = [name for name in header if name]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UserError(f"{path} has two columns named '{repeated[0]}'; rename one.")
        width = max(column for column, name in enumerate(header) if name) + 1
        body = {}
        for number, row in enumerate(rows, first + 1):
            cells = [cell.strip() for cell in row]
            if cells and cells[-1].endswith(_LAST_LINE):
                raise UserError(f"{path}, row {number} has a quote that is not closed; close it.")
            if any(cells[width:]):
                raise UserError(
                    f"{path}, row {number} has more cells than the header; name every column, "
                    "and put quotes around cells that hold the separator."
                )
            cells = cells[:width] + [""] * (width - len(cells))
            if any(cells) and [cell.lower() for cell in cells] != header[:width]:
                body[number] = cells
    if not body:
        raise UserError(f"{path} has no rows below its header; add some.")
    return pd.DataFrame(list(body.values()), list(body), header[:width], dtype=str)[names]


def read_headless(path: Path, names: Sequence[str | None], separator: str = ",") -> pd.DataFrame:
    """A published list without a header, indexed by row number. None skips a column."""
    kept = {column: name for column, name in enumerate(names) if name}
    with _faults_named(path):
        table = pd.read_csv(
            path, sep=separator, header=None, usecols=list(kept), dtype=str, na_filter=False
        )
    return table.rename(columns=kept).set_axis(range(1, len(table) + 1))


def has_columns(path: Path, required: Required) -> bool:
    """Whether a table has these columns. Only its first rows are read."""
    with _readings(path) as readings:
        heads = (row for rows in readings for row in islice(rows, _HEADER_ROWS))
        return any(not _lacking(_names(row), required) for row in heads)


def _find_header(
    path: Path, readings: list[Rows], required: Required
) -> tuple[int, list[str], Rows]:
    """The header's row number, its names, and the rows below it."""
    found, seen = [], []
    for rows in readings:
        for number, row in enumerate(islice(rows, _HEADER_ROWS), 1):
            seen.append(header := _names(row))
            if any(header) and not _lacking(header, required):
                found.append((number, header, rows))
                break
    if len(found) > 1 and path.suffix.lower() == ".xlsx":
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


@contextmanager
def _readings(path: Path) -> Iterator[list[Rows]]:
    """The rows of each sheet of a workbook, or of a text under each separator."""
    suffix = path.suffix.lower()
    with _faults_named(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UserError(f"{path} is over {MAX_TABLE_BYTES:,} bytes; remove unneeded columns.")
        if suffix in (".xls", ".ods"):
            raise UserError(f"{path} is in a format that is not read; save it as .xlsx or CSV.")
        if suffix == ".xlsx":
            from openpyxl import load_workbook

            with path.open("rb") as file:
                book = load_workbook(file, read_only=True, data_only=True)
                yield [_sheet_rows(sheet) for sheet in book.worksheets]
        elif suffix == ".parquet":
            yield [_parquet_rows(path)]
        else:
            yield [_text_rows(path, separator) for separator in ",;\t|"]


@contextmanager
def _faults_named(path: Path) -> Iterator[None]:
    check_file(path)
    try:
        yield
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'.") from None
    except (UserError, MemoryError):
        raise
    except Exception as error:  # Zip, XML, Arrow and CSV parsers each have their own.
        raise UserError(f"{path} is truncated or damaged ({error}); save it again.") from error


def _text_rows(path: Path, separator: str) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        # An unclosed quote swallows the rows below it, and so also this last line of ours.
        rows = csv.reader(chain(file, [_LAST_LINE]), delimiter=separator, skipinitialspace=True)
        yield from (row for row in rows if row != [_LAST_LINE])


def _parquet_rows(path: Path) -> Rows:
    from pyarrow import parquet

    table = parquet.read_table(path)
    yield table.column_names
    yield from zip(*(map(_text, column.to_pylist()) for column in table.columns), strict=True)


def _sheet_rows(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for row in sheet.iter_rows():
        yield [_cell_text(cell) for cell in row]


def _cell_text(cell: Any) -> str:
    """Excel keeps 007 as the number 7 with the format 000."""
    text = _text(cell.value)
    padded = text.isdigit() and re.fullmatch("0+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if padded else text


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
