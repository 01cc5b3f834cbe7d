"""Simulations in which the truth is known: do intervals cover it, and tests invent winners?"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from facefold.analysis.statistics import difference, holm, interval, wilson
from facefold.records.outcomes import Outcomes

PEOPLE, TAKES, RUNS = 10, 21, 400
WHO = pd.Series(np.repeat(np.arange(PEOPLE), TAKES))


def outcomes(rng, ease, seeds=1, seed_spread=0.0, skill=0.0):
    """A method with its own luck on each person, and on each seed."""
    logits = (ease + rng.normal(skill, 0.3, PEOPLE))[WHO, None] + rng.normal(0, seed_spread, seeds)
    return Outcomes(pd.DataFrame((rng.random(logits.shape) < expit(logits)).astype(float)), WHO)


def people(rng):
    return rng.normal(0.6, 0.7, PEOPLE)


def test_intervals_over_ten_people_cover_the_truth_and_binomial_ones_do_not():
    rng = np.random.default_rng(0)
    truth = expit(rng.normal(0.6, np.hypot(0.7, 0.3), 10**6)).mean()
    draws = [outcomes(rng, people(rng)) for _ in range(RUNS)]

    def coverage(intervals):
        return np.mean([low <= truth <= high for low, high, _ in intervals])

    assert 0.925 <= coverage(map(interval, draws)) <= 0.98
    assert coverage(interval(Outcomes(draw.correct, None)) for draw in draws) < 0.85


def test_people_with_very_unequal_counts_are_covered_too():
    rng = np.random.default_rng(3)
    who = pd.Series(np.repeat(np.arange(PEOPLE), [150, 150, *[12] * 8]))
    truth = expit(rng.normal(0.6, 0.7, 10**6)).mean()
    covered = []
    for _ in range(RUNS):
        correct = rng.random(len(who)) < expit(people(rng))[who]
        low, high, _ = interval(Outcomes(pd.DataFrame(correct.astype(float)), who))
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.925


def wins(seeds, seed_spread, skill=0.0):
    rng = np.random.default_rng(1)
    pairs = (
        (outcomes(rng, ease, seeds, seed_spread, skill), outcomes(rng, ease, seeds, seed_spread))
        for ease in (people(rng) for _ in range(RUNS))
    )
    return np.mean([difference(first, second).p < 0.05 for first, second in pairs])


def test_equal_methods_rarely_give_a_winner():
    assert 0.02 <= wins(seeds=1, seed_spread=0) <= 0.075


def test_the_spread_of_seeds_prevents_false_wins():
    assert wins(seeds=1, seed_spread=0.4) > 0.2  # Why one seed compares models, not methods.
    assert wins(seeds=5, seed_spread=0.4) <= 0.075


def test_a_better_method_is_found():
    assert wins(seeds=3, seed_spread=0.1, skill=1.0) > 0.8


def test_with_equal_counts_the_tests_are_students_over_people():
    rng = np.random.default_rng(2)
    first, second = outcomes(rng, people(rng)), outcomes(rng, people(rng))
    a, b = (own.correct[0].groupby(WHO).mean() for own in (first, second))
    assert difference(first, second).p == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert interval(first)[:2] == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())


def test_a_perfect_score_still_has_an_interval():
    low, high, _ = interval(Outcomes(pd.DataFrame(np.ones((len(WHO), 1))), WHO))
    assert low < 0.99 < high


def test_wilson_equals_scipys():
    expected = stats.binomtest(7, 20).proportion_ci(method="wilson")
    assert wilson(7 / 20, 20) == pytest.approx(tuple(expected))


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
