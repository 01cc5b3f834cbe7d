"""The folder that an audit leaves."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.files import read_json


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

    @cached_property
    def groups(self) -> np.ndarray:
        """uint8 (n, 10, 64, 64, 3): some faces of each of `findings["groups"]`."""
        return self._images("groups.npy")

    @cached_property
    def doubts(self) -> np.ndarray:
        """uint8 (n, 64, 64, 3): the first of `findings["doubtful_labels"]`."""
        return self._images("doubts.npy")

    def _images(self, name: str) -> np.ndarray:
        path = self.folder / name
        return np.load(path) if path.exists() else np.empty(0, np.uint8)
