"""Intervals and paired tests for any metric. The independent unit is the subject."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from facefold.analysis.metrics import Counts, metric_named
from facefold.labels import ordered
from facefold.records.outcomes import Outcomes
from facefold.records.record import NO_ANSWER

LEVEL = 0.95
_TAIL = (1 + LEVEL) / 2


class Interval(NamedTuple):
    low: float
    high: float
    over: str  # "people", "groups" of look-alikes, or "samples"


class Estimate(NamedTuple):
    value: float  # Of the answers of all seeds, pooled.
    low: float
    high: float
    over: str
    seeds: list[float]  # Each seed's own score.


class Difference(NamedTuple):
    """The `first` score minus the `second`, both on the `n` samples that they share."""

    mean: float
    low: float
    high: float
    p: float
    n: int
    first: float
    second: float


Variance = tuple[float, float]  # A variance of a score, and its degrees of freedom.


def estimate(outcomes: Outcomes, metric: str = "accuracy") -> Estimate:
    """A score with a t-interval over subjects, or Wilson's where subjects are unknown."""
    scored = _Scored(outcomes, metric)
    value, count = scored.value, scored.effective_samples
    seeds = _seed_variance(scored.seeds)
    if 0 < value < 1 and seeds[0]:  # The seeds' spread leaves the worth of fewer samples.
        error, freedom = _combine([(value * (1 - value) / count, max(count - 1, 1)), seeds])
        count = value * (1 - value) / (error * stdtrit(freedom, _TAIL) / ndtri(_TAIL)) ** 2
    low, high = wilson(value, count)
    if not outcomes.by_subject:
        return Estimate(value, low, high, "samples", scored.seeds)
    subjects = pd.factorize(outcomes.answers["subject"])[0]
    sampling = _jackknife(scored.without_each(subjects) - value), scored.freedom(subjects)
    error, freedom = _combine([sampling, seeds])
    margin = float(stdtrit(freedom, _TAIL) * error)
    # Subjects who happen to score alike must not make it narrower than the binomial interval.
    low, high = max(0.0, min(low, value - margin)), min(1.0, max(high, value + margin))
    return Estimate(value, low, high, outcomes.units, scored.seeds)


def interval(outcomes: Outcomes, metric: str = "accuracy") -> Interval:
    found = estimate(outcomes, metric)
    return Interval(found.low, found.high, found.over)


def wilson(share: float, count: float) -> tuple[float, float]:
    pull = ndtri(_TAIL) ** 2 / count
    centre, margin = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return max(0.0, float(low)), min(1.0, float(high))


def difference(first: Outcomes, second: Outcomes, metric: str = "accuracy") -> Difference | None:
    """A paired t-test on the samples that both were tested on; None if they share too few."""
    samples = first.samples.unique().intersection(second.samples.unique())
    if len(samples) < 2:
        return None
    first, first_samples = first.only(samples)
    second, second_samples = second.only(samples)
    one, other = _Scored(first, metric), _Scored(second, metric)
    mean = one.value - other.value

    def variance(units: np.ndarray) -> float:
        """`units` numbers the unit of each shared sample."""
        left = one.without_each(units[first_samples]) - other.without_each(units[second_samples])
        return _jackknife(left - mean)

    units = np.arange(len(samples))
    if first.by_subject:
        units[first_samples] = pd.factorize(first.answers["subject"])[0]
    # Where every subject differs by the same amount, the samples still vary.
    sampling = variance(units) or variance(np.arange(len(samples)))
    seeds = _seed_variance(one.seeds), _seed_variance(other.seeds)
    error, freedom = _combine([(sampling, one.freedom(units[first_samples])), *seeds])
    if error:
        p = float(2 * stdtr(freedom, -abs(mean) / error))
    else:  # Every sample differs alike, which leaves the sign test.
        p = 0.5 ** (len(samples) - 1) if mean else 1.0
    margin = float(stdtrit(freedom, _TAIL) * error)
    return Difference(mean, mean - margin, mean + margin, p, len(samples), one.value, other.value)


def holm(p_values: Sequence[float]) -> list[float]:
    """p-values corrected for being one of several tests."""
    order = np.argsort(p_values)
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(stepped), 1)[np.argsort(order)].tolist()


class _Scored:
    """One metric of some answers. `units` gives each answer a number: its subject's, say."""

    def __init__(self, outcomes: Outcomes, metric: str) -> None:
        _, self._score, balanced = metric_named(metric)
        truth, predicted = outcomes.answers["label"], outcomes.answers["predicted"]
        self._classes = pd.Index(ordered({*truth.unique(), *predicted.unique()} - {NO_ANSWER}))
        self._truth = self._classes.get_indexer(truth)
        self._predicted = self._classes.get_indexer(predicted)  # -1 for no answer.
        by_seed = self._counts(pd.factorize(outcomes.answers["seed"])[0])
        self._total = Counts(*(counts.sum(0) for counts in by_seed))
        self.value = float(self._score(self._total))
        self.seeds: list[float] = self._score(by_seed).tolist()
        self._weights = 1 / self._total.support[self._truth] if balanced else np.ones(len(truth))
        self.effective_samples = _effective_number(self._weights) / len(self.seeds)

    def without_each(self, units: np.ndarray) -> np.ndarray:
        """The score with each unit left out in turn."""
        own = self._counts(units)
        return self._score(Counts(*map(np.subtract, self._total, own)))

    def freedom(self, units: np.ndarray) -> float:
        return max(1.0, _effective_number(np.bincount(units, self._weights)) - 1)

    def _counts(self, units: np.ndarray) -> Counts:
        shape = units.max() + 1, len(self._classes)

        def count(classes: np.ndarray) -> np.ndarray:
            cells = (units * shape[1] + classes)[classes >= 0]
            return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

        hits = np.where(self._truth == self._predicted, self._truth, -1)
        return Counts(count(hits), count(self._truth), count(self._predicted))


def _effective_number(weights: np.ndarray) -> float:
    """Kish's: where a few hold most of the weight, there are in effect fewer."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _jackknife(changes: np.ndarray) -> float:
    """A score's variance, from how it changes as each unit is left out."""
    variance = float((changes**2).sum()) * (len(changes) - 1) / len(changes)
    return variance if variance > 1e-20 else 0.0


def _seed_variance(scores: Sequence[float]) -> Variance:
    if len(set(scores)) == 1:
        return 0.0, 1
    return float(np.var(scores, ddof=1)) / len(scores), len(scores) - 1


def _combine(parts: Sequence[Variance]) -> tuple[float, float]:
    """The standard error of a sum, with Welch and Satterthwaite's degrees of freedom."""
    total = sum(variance for variance, _ in parts)
    if not total:
        return 0.0, parts[0][1]
    return total**0.5, total**2 / sum(variance**2 / freedom for variance, freedom in parts)
