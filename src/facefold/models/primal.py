"""The one-against-the-rest squared-hinge SVM, solved for all classes at once.

`LinearSVC` solves the same problem, but class by class and on a sparse copy of the data. Here each
L-BFGS step is two dense matrix products.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from facefold.models.subset import Subset
from facefold.parallel import map_spans
from facefold.progress import SILENT

_RESIDENT_BYTES = 2**30
_CHUNK_VALUES = 2**20
_BLOCK = 128  # Columns of the Hessian that a thread takes at a time.
_WHITENING_LIMIT = 5000  # Features. Whitening costs their number squared for each sample.

# Applies a function to the place and the values of each chunk of the training rows.
MapChunks = Callable[[Callable[[slice, np.ndarray], Any]], Iterator[Any]]


def fit_squared_hinge(
    train: Subset, costs: np.ndarray, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise |w|^2 / 2 + sum(cost * max(0, 1 - y (w.x + b))^2) for each class.

    Returns weights (D, classes) and bias (classes,).
    """
    width = train.features.values.shape[1]
    map_chunks = _chunk_mapper(train, threads)
    mean = np.sum(list(map_chunks(lambda _, values: values.sum(0, dtype=float))), 0) / len(train)
    signs = np.where(train.targets[:, None] == np.arange(train.classes), 1, -1).astype(np.float32)
    costs = costs.astype(np.float32)[:, None]
    whiten = _whitener(train, mean, costs, threads)
    bias_scale = (2 * costs.sum()) ** -0.5

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table = point.reshape(width + 1, train.classes)
        weights = whiten(table[:-1], False)
        return weights, table[-1] * bias_scale - mean @ weights

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = unpack(point)
        loss, gradient, bias_gradient = (weights**2).sum() / 2, weights.copy(), np.zeros_like(bias)
        single = weights.astype(np.float32)

        def terms(place: slice, values: np.ndarray) -> tuple[np.ndarray, ...]:
            slack = np.maximum(0, 1 - signs[place] * (values @ single + bias))
            pull = -2 * costs[place] * signs[place] * slack
            own_gradient = (pull.T.astype(np.float32) @ values).T
            return (costs[place] * slack**2).sum(), own_gradient, pull.sum(0)

        for own_loss, own_gradient, own_bias_gradient in map_chunks(terms):
            loss += own_loss
            gradient += own_gradient
            bias_gradient += own_bias_gradient
        gradient -= np.outer(mean, bias_gradient)
        return loss, np.vstack([whiten(gradient, True), bias_gradient * bias_scale]).ravel()

    start = np.zeros((width + 1) * train.classes)
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-8})
    return unpack(best.x)


def _chunk_mapper(train: Subset, threads: int) -> MapChunks:
    """Read the rows once where they fit in memory, and on every pass where they do not.

    The threads are our own, as BLAS's spin. Results come in order, so their number changes no sum.
    """
    values = train.features.values
    step = max(1, _CHUNK_VALUES // values[0].size)
    fits = len(train) * values[0].nbytes <= _RESIDENT_BYTES
    resident = values[train.rows] if fits else None

    def map_chunks(work: Callable[[slice, np.ndarray], Any]) -> Iterator[Any]:
        def on_chunk(place: slice) -> Any:
            return work(place, values[train.rows[place]] if resident is None else resident[place])

        return map_spans(on_chunk, len(train), step, "", SILENT, threads)

    return map_chunks


def _whitener(
    train: Subset, mean: np.ndarray, costs: np.ndarray, threads: int
) -> Callable[[np.ndarray, bool], np.ndarray]:
    """A change of variables under which the Hessian is near the identity, and its transpose."""
    if len(mean) > _WHITENING_LIMIT:
        return lambda table, transposed: table
    hessian = np.eye(len(mean))  # Only its upper triangle is filled, and read.

    def add(scaled: np.ndarray, columns: slice) -> None:
        hessian[: columns.stop, columns] += scaled[:, : columns.stop].T @ scaled[:, columns]

    for place, values in train.features.chunks(train.rows, _CHUNK_VALUES):
        scaled = (values - mean) * np.sqrt(2 * costs[place])
        list(map_spans(partial(add, scaled), len(mean), _BLOCK, "", SILENT, threads))
    factor = cholesky(hessian)
    return lambda table, transposed: solve_triangular(
        factor, table, trans=int(transposed), check_finite=False
    )
