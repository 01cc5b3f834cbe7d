"""The folders that one stage hands to the next: faces, audit and features."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.features.pixels import preprocess
from facefold.files import read_json

THUMBNAIL = 64


@dataclass(frozen=True)
class Dataset:
    folder: Path

    @cached_property
    def info(self) -> dict[str, Any]:
        return read_json(self.folder / "info.json")

    @cached_property
    def manifest(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "manifest.parquet")

    @cached_property
    def sources(self) -> pd.DataFrame:
        """The raw files, each with its SHA-256."""
        return pd.read_parquet(self.folder / "sources.parquet")

    @cached_property
    def faces(self) -> np.ndarray:
        """uint8 (N, T, S, S, C)"""
        return np.load(self.folder / "faces.npy", mmap_mode="r")

    def thumbnails(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """uint8 (n, 64, 64, 3), of each clip's middle frame."""
        middle = self.faces.shape[1] // 2
        small = [preprocess(self.faces[row, middle], THUMBNAIL, False, False) for row in rows]
        return np.array(small, np.uint8).reshape(-1, THUMBNAIL, THUMBNAIL, 3)


@dataclass(frozen=True)
class AuditStore:
    folder: Path

    @cached_property
    def findings(self) -> dict[str, Any]:
        return read_json(self.folder / "audit.json")

    @cached_property
    def twins(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "twins.parquet")

    @cached_property
    def suspects(self) -> np.ndarray:
        """uint8 (n, 2, 64, 64, 3): the pairs that `findings["suspects"]` describes."""
        return np.load(self.folder / "suspects.npy")


def write_rows(path: Path, count: int, chunks: Iterable[np.ndarray]) -> str:
    """Stream chunks into one `.npy` file of `count` rows, and return the hash of its values.

    Unlike a writable memory map, this keeps no pages resident, and a full disk raises an error.
    """
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for number, chunk in enumerate(chunks):
            chunk = np.ascontiguousarray(chunk)
            if number == 0:
                header = np.lib.format.header_data_from_array_1_0(chunk)
                np.lib.format.write_array_header_1_0(
                    file, {**header, "shape": (count, *chunk.shape[1:])}
                )
            file.write(chunk.data)
            digest.update(chunk.data)
    return digest.hexdigest()
