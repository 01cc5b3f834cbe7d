"""Predictions as a table, written as they come: CSV, JSON Lines or Parquet."""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from facefold.errors import UserError
from facefold.inference.predictor import Moment, Predictor
from facefold.outputs import is_stream, writing
from facefold.spreadsheets import inert

Row = list[Any]
Write = Callable[[list[Row]], None]

FORMATS = ("csv", "jsonl", "parquet")
_PLACE = {"source": "string", "frame": "int64", "time": "double", "track": "int64"}
_BOX = dict.fromkeys(("x", "y", "width", "height"), "int64")
_ROW_GROUP = 20_000


def columns(labels: list[str]) -> dict[str, str]:
    """Names, with their Arrow types."""
    leading, trailing = {**_PLACE, **_BOX, "label": "string"}, {"detector": "string"}
    prefix = "p." if (leading | trailing).keys() & set(labels) else ""  # A class may be named x.
    return leading | {prefix + label: "double" for label in labels} | trailing


def rows_of(predictor: Predictor, source: str, moment: Moment) -> list[Row]:
    """One for each face, or one without a label if there is none."""
    answers: list[Row] = [
        [face.track, *face.box, face.label, *(round(p, 6) for p in face.probabilities.values())]
        for face in moment.faces
    ]
    nobody = [None] * (len(_BOX) + 2 + len(predictor.labels))
    place = [source, moment.frame, moment.time]
    return [[*place, *answer, predictor.detector.name] for answer in answers or [nobody]]


def table_format(out: Path | None, asked: str | None) -> str:
    suffix = out.suffix.lower().lstrip(".") if out else ""
    kind = asked or suffix or ("csv" if out is None or is_stream(out) else "")
    if kind not in FORMATS:
        raise UserError(f"Cannot write {out} as '{kind}'; use .csv, .jsonl or .parquet.")
    if kind == "parquet" and not out:
        raise UserError("Parquet needs a file; name one with --out.")
    return kind


def is_own_table(path: Path) -> bool:
    """Whether a table is still as `predict` wrote it: no column added, and no label corrected."""
    try:
        return all(map(_is_own_row, _read_rows(path)))
    except (ValueError, TypeError, AttributeError, csv.Error):  # It is some other kind of file.
        return False


def _is_own_row(row: dict[str, Any]) -> bool:
    names = list(row)
    leading = [*_PLACE, *_BOX, "label"]
    if names[: len(leading)] != leading or names[-1] != "detector":
        return False
    cells = {name: row[name] for name in names[len(leading) : -1]}
    if not row["label"]:
        return not any(cells.values())
    shares = {name.removeprefix("p."): float(cell) for name, cell in cells.items()}
    is_likeliest = shares.get(row["label"]) == max(shares.values())
    return is_likeliest and abs(sum(shares.values()) - 1) < 1e-3


def _read_rows(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        head = file.read(7)
    if head.startswith(b"PAR1"):
        from pyarrow.parquet import ParquetFile

        with ParquetFile(path) as table:
            if not table.metadata.num_rows:
                raise ValueError("no rows")
            for batch in table.iter_batches(_ROW_GROUP):
                yield from batch.to_pylist()
        return
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file) if head == b"source," else map(json.loads, file)
        yield next(rows, {})  # A heading alone is somebody's template.
        yield from rows


@contextmanager
def writing_rows(out: Path | None, kind: str, labels: list[str]) -> Iterator[Write]:
    """To `out`, which appears whole or not at all, or else to standard output."""
    types = columns(labels)
    if out is None:
        yield text_writer(sys.stdout, kind, list(types))
        return
    with writing(out) as draft:
        if kind == "parquet":
            yield from _parquet(draft, types)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                yield text_writer(file, kind, list(types))


def text_writer(file: TextIO, kind: str, names: list[str]) -> Write:
    table = csv.writer(file, lineterminator="\n")
    waiting = [names] if kind == "csv" else []  # A run that fails at once prints no heading.

    def write(rows: list[Row]) -> None:
        if kind == "csv":
            table.writerows(map(inert, row) for row in [*waiting, *rows])
            waiting.clear()
        else:
            file.writelines(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)
        file.flush()  # A program that reads a camera's rows wants each at once.

    return write


def _parquet(path: Path, types: dict[str, str]) -> Iterator[Write]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema = pa.schema(types.items())
    held: list[Row] = []

    def write(rows: list[Row], least: int = _ROW_GROUP) -> None:
        held.extend(rows)
        if len(held) >= least:
            writer.write_table(pa.table(list(zip(*held, strict=True)), schema=schema))
            held.clear()

    with ParquetWriter(path, schema) as writer:
        yield write
        write([], 1)
