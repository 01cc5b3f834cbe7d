"""Nearest codes without comparing all pairs: an inverted file over k-means cells.

`benchmarks/duplicates.py index` measures it against scikit-learn's exact searches.
"""

from collections.abc import Iterator

import numpy as np

CODE_LENGTH = 127  # A code's norm. Its entries fit int8, and float32 holds its products exactly.
CELL_SIZE = 256
PROBES = 16  # Cells searched for each view of a query.
BLOCK = 1 << 21  # Scores held at once.
QUERIES = 1 << 15  # Queries in hand at once.


def to_codes(vectors: np.ndarray) -> np.ndarray:
    """Directions as whole numbers, whose dot products do not depend on the order of summation."""
    norms = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))
    vectors *= CODE_LENGTH / np.maximum(norms, 1e-9)[:, None]
    return np.rint(vectors, out=vectors).astype(np.int8)


class Index:
    """Codes, int8 (N, D) with N > 0, sorted into cells of like codes."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes = codes
        centres = _kmeans(codes, -(-len(codes) // CELL_SIZE))
        used, cell = np.unique(_closest(codes, centres, 1), return_inverse=True)
        self.centres = centres[used]
        self.cells = _positions(cell.ravel(), len(used))

    def search(
        self, queries: np.ndarray, count: int, query_groups: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each query, the `count` nearest rows outside its group.

        `queries` is (Q, V, D): V views of each, such as an image and its mirror image. Returns
        rows, cosines and the view that matched, each (Q, count), best first. The cosine is -inf
        where there are too few rows.
        """
        found = [
            self._search(queries[part], count, query_groups[part], groups)
            for part in _slices(len(queries), QUERIES)
        ]
        rows, cosines, views = map(np.concatenate, zip(*found, strict=True))
        return rows, cosines, views

    def _search(
        self, queries: np.ndarray, count: int, query_groups: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        views = queries.reshape(-1, queries.shape[2])
        probes = min(PROBES, len(self.cells))
        visits = _positions(_closest(views, self.centres, probes).ravel(), len(self.cells))
        rows = np.zeros((len(views) * probes, count), np.int32)
        scores = np.full(rows.shape, -np.inf, np.float32)
        for members, visitors in zip(self.cells, visits, strict=True):
            for part, block in _products(views[visitors // probes], self.codes[members]):
                visit = visitors[part]
                query = visit // (queries.shape[1] * probes)
                block[query_groups[query, None] == groups[members]] = -np.inf
                best, scores[visit] = _pop_largest(block, count)
                rows[visit] = members[best]
        best, scores = _pop_largest(scores.reshape(len(queries), -1), count)
        rows = np.take_along_axis(rows.reshape(len(queries), -1), best, axis=1)
        return rows, scores / CODE_LENGTH**2, best // (probes * count)


def _kmeans(codes: np.ndarray, count: int) -> np.ndarray:
    """Centres (count, D) after a few rounds of spherical k-means on a seeded sample."""
    sample = codes[np.random.default_rng(0).permutation(len(codes))[: 64 * count]]
    centres = sample[:count]
    for _ in range(6):
        sums = np.zeros(centres.shape, np.float32)
        np.add.at(sums, _closest(sample, centres, 1)[:, 0], sample.astype(np.float32))
        centres = to_codes(sums)
    return centres


def _closest(codes: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """The `count` nearest centres of each code: (N, count)."""
    return np.concatenate([_pop_largest(block, count)[0] for _, block in _products(codes, centres)])


def _products(left: np.ndarray, right: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """`left @ right.T`, exactly, a few rows at a time."""
    columns = right.T.astype(np.float32)
    for part in _slices(len(left), max(1, BLOCK // len(right))):
        yield part, left[part].astype(np.float32) @ columns


def _pop_largest(block: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Remove each row's largest values; return their columns and the values, each (rows, count).

    For so few, repeated argmax beats argpartition, and it breaks ties alike on every processor.
    """
    rows = np.arange(len(block))
    columns = np.empty((len(block), count), np.intp)
    values = np.empty((len(block), count), np.float32)
    for rank in range(count):
        columns[:, rank] = best = block.argmax(axis=1)
        values[:, rank] = block[rows, best]
        block[rows, best] = -np.inf
    return columns, values


def _positions(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """Where each of the labels 0 to count - 1 stands."""
    ends = np.bincount(labels, minlength=count).cumsum()
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def _slices(total: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, total, step))
