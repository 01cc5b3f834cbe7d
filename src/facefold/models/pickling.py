"""Pickling work for another process, which maps its tensors from disk and is sent no copy."""

import io
import sys
import threading
from collections import ChainMap
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from facefold.models.own import is_own
from facefold.models.subset import Features, mapping

_REGISTRY = threading.Lock()  # cloudpickle has one list of modules for the whole process.


class WorkPickler:
    """A tensor that is in memory only, such as a Gram matrix, is written to `folder` once.

    The user's own code is sent as this process holds it, which is what a fit's key stands for. A
    worker that imported it might get an older or a newer version, and none of what was set in it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._written: dict[int, tuple[np.ndarray, np.memmap]] = {}  # Held, to keep each id.
        self._own_modules = [
            module
            for name, module in list(sys.modules.items())
            if type(module) is ModuleType and module.__name__ == name and is_own(module)
        ]

    def dumps(self, work: Any) -> bytes:
        """For `pickle.loads`, in any process that sees the same files."""
        reducers = ChainMap({Features: self._reduce}, cloudpickle.Pickler.dispatch_table)

        class Pickler(cloudpickle.Pickler):  # A user's class may exist in no module.
            dispatch_table = reducers

        stream = io.BytesIO()
        with _REGISTRY, ExitStack() as stack:
            registered = cloudpickle.list_registry_pickle_by_value()
            for module in self._own_modules:
                if module.__name__ not in registered:
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            Pickler(stream).dump(work)
        return stream.getvalue()

    def _reduce(self, features: Features) -> tuple[Any, ...]:
        return _open, ({name: mapping(self._mapped(a)) for name, a in vars(features).items()},)

    def _mapped(self, array: np.ndarray) -> np.ndarray:
        if mapping(array):
            return array
        if id(array) not in self._written:
            path = self._folder / f"{len(self._written)}.npy"
            np.save(path, np.ascontiguousarray(array))
            self._written[id(array)] = array, np.load(path, mmap_mode="r")
        return self._written[id(array)][1]


def _open(maps: dict[str, tuple[Any, ...]]) -> Features:
    features = Features.__new__(Features)
    vars(features).update({name: np.memmap(*arguments) for name, arguments in maps.items()})
    return features
