"""The one-against-the-rest squared-hinge SVM, solved for all classes at once.

`LinearSVC` solves the same problem, but class by class and on a sparse copy of the data. Here each
L-BFGS step is two dense matrix products.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from facefold.models.subset import Subset

_RESIDENT_BYTES = 2**30
_WHITENING_LIMIT = 5000  # Features. Whitening costs their number squared for each sample.

Chunks = Callable[[], Iterable[tuple[slice, np.ndarray]]]


def fit_squared_hinge(train: Subset, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Minimise |w|^2 / 2 + sum(cost * max(0, 1 - y (w.x + b))^2) for each class.

    Returns weights (D, classes) and bias (classes,).
    """
    width = train.features.values.shape[1]
    chunks = _chunks(train)
    mean = np.sum([values.sum(0, dtype=float) for _, values in chunks()], axis=0) / len(train)
    signs = np.where(train.targets[:, None] == np.arange(train.classes), 1, -1).astype(np.float32)
    costs = costs.astype(np.float32)[:, None]
    whiten = _whitener(chunks, mean, costs)
    bias_scale = (2 * costs.sum()) ** -0.5

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table = point.reshape(width + 1, train.classes)
        weights = whiten(table[:-1], False)
        return weights, table[-1] * bias_scale - mean @ weights

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = unpack(point)
        loss, gradient, bias_gradient = (weights**2).sum() / 2, weights.copy(), np.zeros_like(bias)
        single = weights.astype(np.float32)
        for place, values in chunks():
            slack = np.maximum(0, 1 - signs[place] * (values @ single + bias))
            loss += (costs[place] * slack**2).sum()
            pull = -2 * costs[place] * signs[place] * slack
            gradient += (pull.T.astype(np.float32) @ values).T
            bias_gradient += pull.sum(0)
        gradient -= np.outer(mean, bias_gradient)
        return loss, np.vstack([whiten(gradient, True), bias_gradient * bias_scale]).ravel()

    start = np.zeros((width + 1) * train.classes)
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-8})
    return unpack(best.x)


def _chunks(train: Subset) -> Chunks:
    """Read the rows once where they fit in memory, and on every pass where they do not."""
    if len(train) * train.features.values[0].nbytes > _RESIDENT_BYTES:
        return lambda: train.features.chunks(train.rows)
    resident = list(train.features.chunks(train.rows, 2**20))
    return lambda: resident


def _whitener(
    chunks: Chunks, mean: np.ndarray, costs: np.ndarray
) -> Callable[[np.ndarray, bool], np.ndarray]:
    """A change of variables under which the Hessian is near the identity, and its transpose."""
    if len(mean) > _WHITENING_LIMIT:
        return lambda table, transposed: table
    hessian = np.eye(len(mean))
    for place, values in chunks():
        scaled = (values - mean) * np.sqrt(2 * costs[place])
        hessian += scaled.T @ scaled
    factor = cholesky(hessian)
    return lambda table, transposed: solve_triangular(
        factor, table, trans=int(transposed), check_finite=False
    )
