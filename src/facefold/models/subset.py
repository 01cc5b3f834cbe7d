"""What a model is fitted on."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from facefold.protocols.balancing import oversample


def mapping(array: np.ndarray) -> tuple[Any, ...] | None:
    """The arguments of `np.memmap` that open it again; None for a slice, or an array in memory."""
    if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
        return array.filename, array.dtype, "r", array.offset, array.shape
    return None


class Features:
    """A data set's feature tensor, one row a sample, usually memory-mapped."""

    gram: np.ndarray | None = None

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def share_gram(self) -> None:
        """Compute every pair's dot product, once for all folds and trials.

        An entry depends on its two rows alone, so a fold's slice knows nothing of its test rows.
        """
        if self.gram is None:
            self.gram = self._gram(slice(None), len(self))

    def products(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The dot product of each of `rows` with each of `others`."""
        if self.gram is not None:
            return _submatrix(self.gram, rows, others)
        needed, places = np.unique(np.concatenate([rows, others]), return_inverse=True)
        return _submatrix(self._gram(needed, len(needed)), places[: len(rows)], places[len(rows) :])

    def _gram(self, rows: np.ndarray | slice, count: int) -> np.ndarray:
        step = max(256, 2**23 // count)

        def part(start: int) -> np.ndarray:
            columns = self.values[rows, start : start + step].astype(np.float64)
            return columns @ columns.T

        gram = part(0)
        for start in range(step, self.values.shape[1], step):
            gram += part(start)
        return gram

    def chunks(self, rows: np.ndarray, values: int = 2**22) -> Iterator[tuple[slice, np.ndarray]]:
        """The given rows in pieces of bounded size, each with its place in `rows`."""
        step = max(1, values // self.values[0].size)
        for start in range(0, len(rows), step):
            place = slice(start, start + step)
            yield place, self.values[rows[place]]


def _submatrix(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """As `matrix[np.ix_(rows, columns)]`, which would take as long as libsvm does to fit on it."""
    result = np.empty((len(rows), len(columns)), matrix.dtype)
    if len(columns) and columns.max() >= len(matrix):
        raise IndexError(f"column {columns.max()} of {len(matrix)}")
    step = max(1, 2**16 // len(matrix))  # Rows that stay in the processor's cache.
    for start in range(0, len(rows), step):
        place = slice(start, start + step)
        # To check the columns' range, `take` would fill a buffer first.
        matrix[rows[place]].take(columns, 1, result[place], mode="wrap")
    return result


@dataclass(frozen=True)
class Subset:
    """Some rows of a feature tensor with their labels, and no other row's."""

    features: Features
    rows: np.ndarray
    targets: np.ndarray  # (n,) numbers of classes
    classes: int
    votes: np.ndarray | None = None  # (n, classes) soft labels
    # (n,) codes of each of `training.columns`, from 0, in the order of their sorted values.
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    labels: tuple[str, ...] = ()  # The name of each class.

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: np.ndarray) -> "Subset":
        votes = None if self.votes is None else self.votes[places]
        columns = {name: codes[places] for name, codes in self.columns.items()}
        rows, targets = self.rows[places], self.targets[places]
        return replace(self, rows=rows, targets=targets, votes=votes, columns=columns)

    def oversampled(self, seed: int) -> "Subset":
        return self.take(oversample(self.targets, np.random.default_rng(seed)))

    def class_weights(self) -> np.ndarray:
        """(classes,) weights under which each class counts the same, averaging 1 a sample."""
        counts = np.bincount(self.targets, minlength=self.classes)
        return len(self) / np.count_nonzero(counts) / np.maximum(counts, 1)
