"""Optuna's numeric parameters as coordinates from 0 to 1."""

from math import exp, log

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution

Numeric = FloatDistribution | IntDistribution


def to_unit(value: float, distribution: Numeric) -> float:
    """A value outside the range, enqueued or from before the range changed, lands on a wall."""
    low, high = _walls(distribution)
    value = min(max(value, distribution.low), distribution.high)
    return ((log(value) if distribution.log else value) - low) / (high - low)


def from_unit(coordinate: float, distribution: Numeric, dither: float = 0.5) -> float:
    """The value at `coordinate`, in range and on the grid.

    A `dither` of 0.5 rounds to the nearest step. One drawn from [0, 1) rounds up or down by
    chance, so that a move of less than half a step is not always lost.
    """
    low, high = _walls(distribution)
    value = low + coordinate * (high - low)
    if distribution.log:
        value = exp(value)
    if step := distribution.step:
        value = distribution.low + int((value - distribution.low) / step + dither) * step
    return min(max(value, distribution.low), distribution.high)


def on_grid(coordinates: np.ndarray, distribution: Numeric, dither: np.ndarray) -> np.ndarray:
    """Where the values lie that `from_unit` gives for many coordinates of a stepped parameter."""
    low, high = _walls(distribution)
    values = low + coordinates * (high - low)
    if distribution.log:
        values = np.exp(values)
    steps = np.trunc((values - distribution.low) / distribution.step + dither)
    values = np.minimum(distribution.low + steps * distribution.step, distribution.high)
    return ((np.log(values) if distribution.log else values) - low) / (high - low)


def _walls(distribution: Numeric) -> tuple[float, float]:
    # Half a step of margin gives a grid's first and last values as much room as the others.
    margin = (distribution.step or 0) / 2
    low, high = distribution.low - margin, distribution.high + margin
    return (log(low), log(high)) if distribution.log else (low, high)
