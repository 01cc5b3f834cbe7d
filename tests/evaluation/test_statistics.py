"""Simulations in which the truth is known: do intervals cover it, and tests invent winners?"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, f1_score

from facefold.analysis.statistics import difference, estimate, holm, interval, wilson
from facefold.records.outcomes import Outcomes

PEOPLE, TAKES, RUNS = 10, 21, 400
WHO = np.repeat(np.arange(PEOPLE), TAKES)
CLASSES = np.array(["anger", "fear", "happiness", "neutral"], object)


def answers(label, predicted, who):
    """`predicted` has a row a sample and a column a seed."""
    seed, sample = np.indices(predicted.T.shape).reshape(2, -1)
    columns = {"id": sample, "seed": seed, "label": CLASSES[label[sample]]}
    columns["predicted"] = CLASSES[predicted[sample, seed]]
    return Outcomes(pd.DataFrame(columns if who is None else columns | {"subject": who[sample]}))


def marked(correct, who=WHO):
    correct = correct.reshape(len(correct), -1)
    return answers(np.zeros(len(correct), int), np.where(correct, 0, 1), who)


def outcomes(rng, ease, seeds=1, seed_spread=0.0, skill=0.0):
    """A method with its own luck on each person, and on each seed."""
    logits = (ease + rng.normal(skill, 0.3, PEOPLE))[WHO, None] + rng.normal(0, seed_spread, seeds)
    return marked(rng.random(logits.shape) < expit(logits))


def people(rng):
    return rng.normal(0.6, 0.7, PEOPLE)


def test_intervals_over_ten_people_cover_the_truth_and_binomial_ones_do_not():
    rng = np.random.default_rng(0)
    truth = expit(rng.normal(0.6, np.hypot(0.7, 0.3), 10**6)).mean()
    draws = [outcomes(rng, people(rng)) for _ in range(RUNS)]

    def coverage(intervals):
        return np.mean([low <= truth <= high for low, high, _ in intervals])

    assert 0.925 <= coverage(map(interval, draws)) <= 0.98
    unnamed = [Outcomes(draw.answers.drop(columns="subject")) for draw in draws]
    assert coverage(map(interval, unnamed)) < 0.85


def test_people_with_very_unequal_counts_are_covered_too():
    rng = np.random.default_rng(3)
    who = np.repeat(np.arange(PEOPLE), [150, 150, *[12] * 8])
    truth = expit(rng.normal(0.6, 0.7, 10**6)).mean()
    covered = []
    for _ in range(RUNS):
        correct = rng.random(len(who)) < expit(people(rng))[who]
        low, high, _ = interval(marked(correct, who))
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
    a, b = (own.answers.eval("label == predicted").groupby(WHO).mean() for own in (first, second))
    assert difference(first, second).p == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert interval(first)[:2] == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())


def uneven(rng, subjects, spread, methods=1):
    """Equally good methods on rare and common classes. The rare ones are the harder."""
    who = np.repeat(np.arange(subjects), TAKES)
    label = rng.choice(4, len(who), p=[0.07, 0.13, 0.3, 0.5])
    ease = rng.normal(0, spread, subjects)[who] + np.array([-0.5, 0, 1, 1.5])[label]
    drawn = []
    for _ in range(methods):
        luck = rng.normal(0, spread / 2, subjects)[who]
        wrong = (label + rng.integers(1, 4, len(who))) % 4
        predicted = np.where(rng.random(len(who)) < expit(ease + luck), label, wrong)
        drawn.append(answers(label, predicted[:, None], who if spread else None))
    return drawn


@pytest.mark.parametrize("metric", ["uar", "macro_f1"])
@pytest.mark.parametrize("spread", [0.7, 0], ids=["subjects", "samples"])
def test_uar_and_macro_f1_are_covered_and_rarely_give_a_false_winner(metric, spread):
    rng = np.random.default_rng(4)
    truth = estimate(*uneven(rng, 5000, spread), metric).value
    pairs = [uneven(rng, PEOPLE, spread, methods=2) for _ in range(RUNS // 2)]
    intervals = [interval(first, metric) for first, _ in pairs]
    assert 0.92 <= np.mean([low <= truth <= high for low, high, _ in intervals]) < 1
    assert np.mean([difference(*pair, metric).p < 0.05 for pair in pairs]) <= 0.075


@pytest.mark.parametrize(
    ("metric", "theirs"),
    [("uar", balanced_accuracy_score), ("macro_f1", partial(f1_score, average="macro"))],
)
def test_a_difference_is_the_jackknife_of_scikit_learns_scores(metric, theirs):
    pair = uneven(np.random.default_rng(5), PEOPLE, 0.7, methods=2)

    def gap(kept):
        one, other = (theirs(o.answers["label"][kept], o.answers["predicted"][kept]) for o in pair)
        return one - other

    found = difference(pair[0], Outcomes(pair[1].answers[::-1]), metric)
    assert found.mean == pytest.approx(gap(WHO >= 0)) == found.first - found.second
    changes = np.array([gap(subject != WHO) - found.mean for subject in range(PEOPLE)])
    error = np.sqrt((changes**2).sum() * (PEOPLE - 1) / PEOPLE)
    # Fewer than nine degrees of freedom, as a few subjects hold the rare classes.
    assert stats.t.ppf(0.975, 9) < (found.high - found.mean) / error < stats.t.ppf(0.975, 6)


def test_a_perfect_score_still_has_an_interval():
    low, high, _ = interval(marked(np.ones(len(WHO), bool)))
    assert low < 0.99 < high


def test_wilson_equals_scipys():
    expected = stats.binomtest(7, 20).proportion_ci(method="wilson")
    assert wilson(7 / 20, 20) == pytest.approx(tuple(expected))


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
