import numpy as np
import optuna
import pytest
from optuna.trial import create_trial

from facefold import KGMOSampler

both_forms = pytest.mark.parametrize("guided", [False, True])


def point(trial):
    return trial.suggest_float("x", -5, 5), trial.suggest_float("y", -5, 5)


def search(guided, constraint, trials, seed=0, **settings):
    def objective(trial):
        x, y = point(trial)
        if constraint:
            trial.set_constraint("limit", constraint(x, y))
        return x**2 + y**2

    study = optuna.create_study(sampler=KGMOSampler(seed=seed, guided=guided, **settings))
    study.optimize(objective, trials)
    return study


@pytest.mark.parametrize(
    "constraint",
    [lambda x, y: 2 - x, lambda x, y: float(x < 2), lambda x, y: np.inf if x < 2 else -1],
    ids=["signed", "flag", "infinite"],
)
@both_forms
def test_the_swarm_gathers_at_the_best_feasible_point(guided, constraint):
    study = search(guided, constraint, 45 if guided else 150)
    assert 4 <= study.best_value < 4.6
    assert np.median([trial.params["x"] for trial in study.trials[-18:]]) > 1.5


@both_forms
def test_the_least_violation_leads_until_a_trial_is_feasible(guided):
    study = search(guided, lambda x, y: np.hypot(x - 4, y + 4) - 0.2, 40 if guided else 150)
    assert all(trial.constraints["limit"] > 0 for trial in study.trials[:6])
    assert study.best_trial.constraints["limit"] <= 0


@both_forms
def test_a_function_states_constraints_as_the_trial_does(guided):
    by_function = search(guided, None, 20, constraints_func=lambda t: [2 - t.params["x"]])
    by_trial = search(guided, lambda x, y: 2 - x, 20)
    assert [t.params for t in by_function.trials] == [t.params for t in by_trial.trials]
    assert by_function.best_trial.number == by_trial.best_trial.number


@both_forms
def test_constraints_that_are_always_met_change_nothing(guided):
    met, free = search(guided, lambda x, y: x - 6, 20), search(guided, None, 20)
    assert [t.params for t in met.trials] == [t.params for t in free.trials]


def test_an_added_trial_attracts_only_if_it_is_feasible():
    def later_trials(constraints):
        study = search(False, None, 6)
        distributions = study.trials[0].distributions
        corner = {"params": {"x": 4.0, "y": 4.0}, "distributions": distributions, "value": -50}
        study.add_trial(create_trial(**corner, constraints=constraints))
        study.optimize(lambda trial: sum(np.square(point(trial))), 40)
        return np.median([trial.params["x"] for trial in study.trials[-18:]])

    assert later_trials({"limit": 0.0}) > 2 > later_trials({"limit": 1.0})
