"""Intervals and paired tests. The person, not the picture, is the independent unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from facefold.records.outcomes import Outcomes

LEVEL = 0.95
_TAIL = (1 + LEVEL) / 2


class Interval(NamedTuple):
    low: float
    high: float
    over: str  # "people" or "samples"


class Difference(NamedTuple):
    """The first accuracy minus the second."""

    mean: float
    low: float
    high: float
    p: float
    n: int


Variance = tuple[float, float]  # A variance of the mean, and its degrees of freedom.


def interval(outcomes: Outcomes) -> Interval:
    """A t-interval over people, or Wilson's binomial interval where people are unknown."""
    values = outcomes.correct.mean(axis=1)
    mean, count = float(values.mean()), len(values)
    seeds = _seed_variance(outcomes)
    if 0 < mean < 1 and seeds[0]:  # The seeds' spread leaves the worth of fewer samples.
        sampling = (mean * (1 - mean) / count, max(count - 1, 1))
        error, freedom = _combine([sampling, seeds])
        worth = mean * (1 - mean) / (error * stdtrit(freedom, _TAIL) / ndtri(_TAIL)) ** 2
        low, high = wilson(mean, worth)
    else:
        low, high = wilson(mean, count)
    if outcomes.people is None or outcomes.people.nunique() < 2:
        return Interval(low, high, "samples")
    error, freedom = _combine([_sampling_variance(values, outcomes.people), seeds])
    margin = float(stdtrit(freedom, _TAIL) * error)
    # People who happen to score alike must not make the interval narrower than the binomial one.
    return Interval(max(0.0, min(low, mean - margin)), min(1.0, max(high, mean + margin)), "people")


def wilson(share: float, count: float) -> tuple[float, float]:
    pull = ndtri(_TAIL) ** 2 / count
    centre, margin = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return max(0.0, float(low)), min(1.0, float(high))


def difference(first: Outcomes, second: Outcomes) -> Difference | None:
    """A paired t-test on the samples that both were tested on; None if they share too few."""
    ids = first.correct.index.intersection(second.correct.index)
    if len(ids) < 2:
        return None
    first, second = first.only(ids), second.only(ids)
    values = first.correct.mean(axis=1) - second.correct.mean(axis=1)
    people = first.people if first.people is not None and first.people.nunique() > 1 else None
    sampling = _sampling_variance(values, people)
    if not sampling[0]:  # Every person differs by the same amount; the samples still vary.
        sampling = _sampling_variance(values, None)[0], sampling[1]
    error, freedom = _combine([sampling, _seed_variance(first), _seed_variance(second)])
    mean, margin = float(values.mean()), float(stdtrit(freedom, _TAIL) * error)
    p = 2 * stdtr(freedom, -abs(mean) / error) if error else 0.5 ** (len(ids) - 1) if mean else 1
    return Difference(mean, mean - margin, mean + margin, float(p), len(ids))


def holm(p_values: Sequence[float]) -> list[float]:
    """p-values corrected for being one of several tests."""
    order = np.argsort(p_values)
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(stepped), 1)[np.argsort(order)].tolist()


def _sampling_variance(values: pd.Series, people: pd.Series | None) -> Variance:
    """The jackknife over people, in which those with more samples weigh more, as in the score."""
    residuals = values - values.mean()
    if people is None:
        totals, sizes = residuals.to_numpy(), np.ones(len(values))
    else:
        totals, sizes = residuals.groupby(people).agg(["sum", "size"]).to_numpy().T
    count = len(totals)
    variance = float(((totals / (len(values) - sizes)) ** 2).sum()) * (count - 1) / count
    # Kish's effective number: where a few people hold most samples, there are in effect fewer.
    effective = float(len(values) ** 2 / (sizes**2).sum())
    return (variance if variance > 1e-20 else 0.0), max(1.0, effective - 1)


def _seed_variance(outcomes: Outcomes) -> Variance:
    scores = outcomes.correct.mean()
    return (float(scores.var()) / len(scores), len(scores) - 1) if len(scores) > 1 else (0.0, 1)


def _combine(parts: Sequence[Variance]) -> tuple[float, float]:
    """The standard error of a sum, with Welch and Satterthwaite's degrees of freedom."""
    total = sum(variance for variance, _ in parts)
    if not total:
        return 0.0, parts[0][1]
    return total**0.5, total**2 / sum(variance**2 / freedom for variance, freedom in parts)
