"""Parquet files as Hugging Face writes them: images as bytes, class names in the schema."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from facefold.datasets.cells import faults_named
from facefold.errors import UserError
from facefold.media import MediaError, decode_image

_SHARD = re.compile(r"(?P<stem>.*)-(?P<number>\d+)-of-(?P<count>\d+)(-\w+)?\.parquet")


@dataclass(frozen=True)
class StoredImages:
    """Images that stay in their files until one is asked for."""

    places: np.ndarray  # For each: its row group, among all files, and its row in that group.
    group: Callable[[int], Any]

    @classmethod
    def of(cls, paths: Sequence[Path]) -> "StoredImages":
        from pyarrow import parquet

        groups: list[tuple[Path, int]] = []
        places = []
        for path in paths:
            metadata = parquet.read_metadata(path)
            for number in range(metadata.num_row_groups):
                places += [(len(groups), row) for row in range(metadata.row_group(number).num_rows)]
                groups.append((path, number))

        @lru_cache(maxsize=2)  # Rows are asked for nearly in order.
        def group(place: int) -> Any:
            path, number = groups[place]
            with faults_named(path), parquet.ParquetFile(path) as file:
                column = _binary_columns(file.schema_arrow)[0]
                return file.read_row_group(number, [column]).column(0)

        lock = Lock()

        def read_once(place: int) -> Any:
            with lock:  # Or each thread would read its own copy of a large group.
                return group(place)

        return cls(np.array(places).reshape(-1, 2), read_once)

    def __getitem__(self, rows: Any) -> Any:
        if np.ndim(rows):
            return replace(self, places=self.places[rows])
        place, row = self.places[rows].tolist()
        cell = self.group(place)[row].as_py()
        content = cell["bytes"] if isinstance(cell, dict) else cell
        if not content:
            raise MediaError(Path("The image"), "is not in the table; save it with its bytes.")
        return decode_image(content)


def image_column(path: Path) -> str | None:
    """The name of the column that holds the images, if this is such a file."""
    if path.suffix.lower() != ".parquet":
        return None
    columns = _binary_columns(_schema(path))
    if len(columns) > 1:
        raise UserError(f"{path} has several columns of bytes ({', '.join(columns)}); keep one.")
    return columns[0] if columns else None


def image_names(path: Path, column: str) -> list[str]:
    """For each row, the name of the file that its image came from, or ""."""
    from pyarrow import parquet

    with faults_named(path), parquet.ParquetFile(path) as file:
        if f"{column}.path" not in (leaf.path for leaf in file.schema):
            return [""] * file.metadata.num_rows
        cells = file.read([f"{column}.path"]).column(0).to_pylist()
    return [(cell and cell["path"]) or "" for cell in cells]


def class_names(path: Path) -> dict[str, dict[str, str]]:
    """For each column of codes that the schema explains, their names. -1 marks a row without."""
    if path.suffix.lower() != ".parquet":
        return {}
    with faults_named(path):
        stated = json.loads((_schema(path).metadata or {}).get(b"huggingface", "{}"))
        features = stated.get("info", {}).get("features", {})
        return {
            column.lower(): {str(code): name for code, name in enumerate(feature["names"])}
            | {"-1": ""}
            for column, feature in features.items()
            if isinstance(feature, dict) and "names" in feature
        }


def without_shard_number(name: str) -> str:
    match = _SHARD.fullmatch(name)
    return f"{match['stem']}.parquet" if match else name


def lacking_shards(names: Sequence[str]) -> list[str]:
    """Sentences on the series, such as train-00000-of-00003, of which only a part is here."""
    series: dict[tuple[str, int], int] = {}
    for match in filter(None, map(_SHARD.fullmatch, names)):
        key = match["stem"], int(match["count"])
        series[key] = series.get(key, 0) + 1
    return [
        f"Only {found} of the {count} files of '{stem}' are read."
        for (stem, count), found in series.items()
        if found < count
    ]


def _schema(path: Path) -> Any:
    from pyarrow import parquet

    with faults_named(path):
        return parquet.read_schema(path)


def _binary_columns(schema: Any) -> list[str]:
    return [field.name for field in schema if "binary" in str(field.type)]
