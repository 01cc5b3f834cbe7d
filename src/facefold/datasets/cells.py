"""The rows of a file or a DataFrame, as text. Libraries read the bytes."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from facefold.errors import UserError
from facefold.media.frames import check_file

MAX_TABLE_BYTES = 1_000_000_000
LAST_LINE = "\uffff"  # Unicode keeps this code out of texts.

Source: TypeAlias = Path | pd.DataFrame
Rows = Iterator[Sequence[str]]


@contextmanager
def readings(source: Source, separators: str = ",;\t|") -> Iterator[list[Rows]]:
    """The rows of each sheet of a workbook, or of a text under each separator."""
    if isinstance(source, pd.DataFrame):
        yield [_frame_rows(source)]
        return
    path, suffix = source, source.suffix.lower()
    with faults_named(path):
        if path.stat().st_size > MAX_TABLE_BYTES and suffix != ".parquet":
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
        elif suffix == ".jsonl":
            yield [_json_rows(path)]
        else:
            yield [_text_rows(path, separator) for separator in separators]


@contextmanager
def faults_named(path: Path) -> Iterator[None]:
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
        rows = csv.reader(chain(file, [LAST_LINE]), delimiter=separator, skipinitialspace=True)
        yield from (row for row in rows if row != [LAST_LINE])


def _frame_rows(frame: pd.DataFrame) -> Rows:
    """As in the DataFrame's CSV, a named index is a column."""
    named = [name for name in frame.index.names if name and name not in frame]
    frame = frame.reset_index(named) if named else frame
    yield [str(name) for name in frame.columns]
    columns = (map(_text, column.tolist()) for _, column in frame.items())
    yield from zip(*columns, strict=True)


def _parquet_rows(path: Path) -> Rows:
    """Images are left in the file: each of their cells reads "bytes"."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        yield schema.names
        plain = [field.name for field in schema if "binary" not in str(field.type)]
        table = file.read(plain)
    columns = (
        map(_text, table[name].to_pylist()) if name in plain else ["bytes"] * len(table)
        for name in schema.names
    )
    yield from zip(*columns, strict=True)


def _json_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig") as file:
        objects = [json.loads(line) for line in file if line.strip()]
    yield from _frame_rows(pd.DataFrame(objects, dtype=object))


def _sheet_rows(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for row in sheet.iter_rows():
        yield [_cell_text(cell) for cell in row]


def _cell_text(cell: Any) -> str:
    """Excel keeps 007 as the number 7 with the format 000."""
    text = _text(cell.value)
    padded = text.isdigit() and re.fullmatch("0+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if padded else text


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
