from math import log10

import numpy as np
import optuna
import pytest
from scipy.stats import norm

from facefold import KGMOSampler
from facefold.search import guide
from facefold.search.sampler import REMEMBERED
from facefold.search.surrogate import Surrogate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def bowl(trial, dimensions=4):
    return sum((trial.suggest_float(f"x{i}", -5, 5) - 1.5) ** 2 for i in range(dimensions))


def run(objective, trials=30, seed=0, guided=True):
    study = optuna.create_study(sampler=KGMOSampler(seed=seed, guided=guided))
    study.optimize(objective, trials, catch=MemoryError)
    return study


def error_rate(trial):
    """As users search: every kind of parameter, a condition, an idle one, and ties."""
    error = 0.03 * (log10(trial.suggest_float("rate", 1e-6, 1, log=True)) + 2) ** 2
    error += 0.02 * abs(np.log2(trial.suggest_int("width", 8, 512, log=True) / 100))
    error += 0.3 * (trial.suggest_float("dropout", 0, 0.9, step=0.1) - 0.2) ** 2
    trial.suggest_float("idle", 0, 1)
    if trial.suggest_categorical("optimiser", ["adam", None, "sgd"]) == "sgd":
        error += 0.1 * abs(trial.suggest_float("momentum", 0, 1) - 0.9)
    else:
        error += 0.05
    return round(min(error, 0.5), 2)


@pytest.mark.parametrize(("objective", "factor"), [(bowl, 10), (error_rate, 1.5)])
def test_beats_the_papers_form_at_thirty_trials(objective, factor):
    guided, plain = (
        np.mean([run(objective, seed=seed, guided=form).best_value for seed in range(5)])
        for form in (True, False)
    )
    assert guided * factor < plain


@pytest.mark.parametrize("trouble", [1e300, np.inf, np.nan, MemoryError, optuna.TrialPruned])
def test_a_region_of_trouble_is_left_and_does_not_hide_the_optimum(trouble):
    def objective(trial):
        loss = bowl(trial, 2)
        if trial.params["x0"] < 2.5:
            return loss
        if isinstance(trouble, float):
            return trouble
        raise trouble

    study = run(objective)
    assert study.best_value < 0.3
    assert sum(trial.params["x0"] >= 2.5 for trial in study.trials[6:]) <= 6


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_values_does_not_matter(scale):
    scaled, plain = run(lambda trial: scale * bowl(trial), 12), run(bowl, 12)
    assert scaled.trials[-1].params == pytest.approx(plain.trials[-1].params)


@pytest.mark.parametrize("value", [0.5, np.inf, -np.inf])
def test_equal_values_and_repeated_points_lead_to_new_points(value):
    study = optuna.create_study(sampler=KGMOSampler(seed=0, guided=True))
    for _ in range(8):
        study.enqueue_trial({"x0": 1.0})
    study.optimize(lambda trial: value + 0 * bowl(trial, 1), 16)
    assert len({trial.params["x0"] for trial in study.trials}) == 9


def test_a_small_grid_is_searched_without_repeats():
    def objective(trial):
        return abs(trial.suggest_int("a", 1, 8) - 3) + abs(trial.suggest_int("b", 1, 8) - 6)

    study = run(objective, 25)
    points = [tuple(trial.params.values()) for trial in study.trials]
    assert study.best_value == 0
    assert all(points[number] not in points[:number] for number in range(6, 25))


def test_the_surrogate_stays_small_in_a_long_study(monkeypatch):
    study = run(bowl, 600, guided=False)
    sizes = []
    monkeypatch.setattr(guide, "Surrogate", lambda *a: sizes.append(len(a[0])) or Surrogate(*a))
    study.sampler = KGMOSampler(seed=0, guided=True)
    study.optimize(bowl, 3)
    assert len(sizes) == 3
    assert max(sizes) <= 2 * REMEMBERED + 1


def test_the_surrogate_learns_which_columns_matter_and_knows_where_it_is_unsure():
    points, new = np.random.default_rng(0).random((2, 30, 5))
    surrogate = Surrogate(points, np.sin(6 * points[:, 0]), np.zeros(30))
    mean, deviation = surrogate.predict(new)
    assert np.abs(mean - np.sin(6 * new[:, 0])).mean() < 0.1
    assert surrogate.predict(points)[1].max() < deviation.min()


def test_expected_improvement_is_the_textbooks_and_stays_ordered_where_that_underflows():
    z = np.linspace(-5, 5, 21)
    expected = 2 * (z * norm.cdf(z) + norm.pdf(z))
    assert np.exp(guide._log_improvement(2 * z, np.full(21, 2.0))) == pytest.approx(expected)
    assert (np.diff(guide._log_improvement(-np.logspace(1, 4), np.ones(50))) < 0).all()
