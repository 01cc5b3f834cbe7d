"""A small Gaussian process, fitted in a fixed number of steps so that its cost is bounded."""

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.spatial.distance import cdist

STEPS = 8
FIRST_STEP = 0.5  # In deviations of the prior.
# Normal priors on logarithms, as (centre, deviation). Lengths are in radii of the cloud of points,
# so that a swarm that has contracted is seen as sharply as one that fills the box.
LENGTH_PRIOR = (0.5, 0.7)
STRETCH_PRIOR = (0.0, 0.5)  # Each column's own factor on the length.
NOISE_PRIOR = (-6.0, 4.0)
LEAST_NOISE = 1e-8


class Surrogate:
    """A round bowl plus a Matérn 5/2 process, over `points` of shape (points, columns).

    The bowl gives a direction while there are too few points for anything else.
    `doubt` is each value's own further noise, as a share of the process's variance.
    """

    def __init__(self, points: np.ndarray, values: np.ndarray, doubt: np.ndarray) -> None:
        self._centre, self._level = points.mean(axis=0), values.mean()
        radius = np.sqrt(points.var(axis=0).sum())
        self._radius = radius if radius > 1e-12 else 1.0
        self._points = (points - self._centre) / self._radius
        self._values, self._bowl = values - self._level, _bowl(self._points)
        self._fixed_covariance = self._bowl @ self._bowl.T + np.diag(LEAST_NOISE + doubt)
        priors = [STRETCH_PRIOR] * points.shape[1] + [LENGTH_PRIOR, NOISE_PRIOR]
        centre, deviation = np.array(priors).T

        # Only the gradient's sign is followed, as in Rprop, so no data can make a step overflow.
        logs, step, last = centre, FIRST_STEP * deviation, np.zeros_like(centre)
        for _ in range(STEPS):
            self._condition(logs)
            sign = np.sign(self._gradient() - (logs - centre) / deviation**2)
            step = np.where(sign * last < 0, step / 2, step)
            logs, last = logs + sign * step, sign
        self._condition(logs)

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation at each of `points`."""
        points = (points - self._centre) / self._radius
        bowl = _bowl(points)
        covariance, _ = _matern(points / self._lengths, self._scaled)
        covariance += bowl @ self._bowl.T
        prior = 1 + np.square(bowl).sum(axis=1)
        explained = np.square(covariance @ self._whitener.T).sum(axis=1)
        deviation = np.sqrt(self._variance * np.maximum(prior - explained, 1e-12))
        return self._level + covariance @ self._weights, deviation

    def _condition(self, logs: np.ndarray) -> None:
        """`logs` are the logarithms of the stretches, of the length, and of the noise."""
        self._lengths, self._noise = np.exp(logs[:-2] + logs[-2]), np.exp(logs[-1])
        self._scaled = self._points / self._lengths
        covariance, self._slope = _matern(self._scaled, self._scaled)
        covariance += self._fixed_covariance + self._noise * np.eye(len(covariance))
        self._whitener, _ = dtrtri(np.linalg.cholesky(covariance), lower=True)
        whitened = self._whitener @ self._values
        self._weights = whitened @ self._whitener
        self._variance = np.square(whitened).mean() + 1e-24  # Equal values have none.

    def _gradient(self) -> np.ndarray:
        """That of the log marginal likelihood, by `logs`."""
        precision = self._whitener.T @ self._whitener
        misfit = np.outer(self._weights, self._weights) / self._variance - precision
        pairs, x = misfit * self._slope, self._scaled
        # Half the sum of pairs[i, j] (x[i] - x[j])^2, without an array of all the differences.
        by_stretch = pairs.sum(axis=0) @ x**2 - (x * (pairs @ x)).sum(axis=0)
        return np.append(by_stretch, [by_stretch.sum(), self._noise * misfit.trace() / 2])


def _bowl(points: np.ndarray) -> np.ndarray:
    """The terms of a round bowl with its bottom anywhere."""
    return np.column_stack([np.ones(len(points)), points, np.square(points).sum(axis=1)])


def _matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel between the rows, and -2 times its derivative by the squared distance."""
    r = np.sqrt(5) * cdist(a, b)
    decay = np.exp(-r)
    return (1 + r + r**2 / 3) * decay, 5 / 3 * (1 + r) * decay
