"""Predictions as a table, written as they come: CSV, JSON Lines or Parquet."""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from facefold.errors import UserError
from facefold.files import atomic
from facefold.inference.predictor import Moment, Predictor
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
    kind = asked or (out.suffix.lower().lstrip(".") if out else "csv")
    if kind not in FORMATS:
        raise UserError(f"Cannot write {out} as '{kind}'; use .csv, .jsonl or .parquet.")
    if kind == "parquet" and not out:
        raise UserError("Parquet needs a file; name one with --out.")
    return kind


@contextmanager
def writing_rows(out: Path | None, kind: str, labels: list[str]) -> Iterator[Write]:
    """To `out`, which appears whole or not at all, or else to standard output."""
    types = columns(labels)
    if out is None:
        yield _text(sys.stdout, kind, list(types))
        return
    with atomic(out) as draft:
        if kind == "parquet":
            yield from _parquet(draft, types)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                yield _text(file, kind, list(types))


def _text(file: TextIO, kind: str, names: list[str]) -> Write:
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
