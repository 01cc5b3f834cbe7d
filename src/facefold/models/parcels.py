"""Pickling work for another process, which maps its tensors from disk and is sent no copy."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from facefold.models.subset import Features, mapping


class Parcels:
    """A tensor that is in memory only, such as a Gram matrix, is written to `folder` once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._written: dict[int, tuple[np.ndarray, np.memmap]] = {}  # Held, to keep each id.

    def pack(self, value: Any) -> bytes:
        """For `pickle.loads`, in any process that sees the same files."""
        pickler = pickle.Pickler(parcel := io.BytesIO())
        pickler.dispatch_table = {Features: self._reduce}
        pickler.dump(value)
        return parcel.getvalue()

    def _reduce(self, features: Features) -> tuple[Any, ...]:
        return _open, ({name: mapping(self._mapped(a)) for name, a in vars(features).items()},)

    def _mapped(self, array: np.ndarray) -> np.ndarray:
        if mapping(array):
            return array
        if id(array) not in self._written:
            np.save(path := self._folder / f"{len(self._written)}.npy", np.ascontiguousarray(array))
            self._written[id(array)] = array, np.load(path, mmap_mode="r")
        return self._written[id(array)][1]


def _open(maps: dict[str, tuple[Any, ...]]) -> Features:
    features = Features.__new__(Features)
    vars(features).update({name: np.memmap(*arguments) for name, arguments in maps.items()})
    return features
