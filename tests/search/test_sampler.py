import pickle
from math import log10

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from facefold import KGMOSampler, UserError
from facefold.search.kgmo import GASES


def bowl(trial):
    return sum((trial.suggest_float(name, -5, 5) - 1.5) ** 2 for name in "xyz")


def mixed(trial):
    """Every kind of parameter, one of them conditional. Its least value is 0."""
    loss = (log10(trial.suggest_float("rate", 1e-6, 1, log=True)) + 2) ** 2
    loss += abs(trial.suggest_int("depth", 1, 12) - 9) / 4
    loss += abs(trial.suggest_float("dropout", 0, 0.9, step=0.1) - 0.2)
    if trial.suggest_categorical("optimiser", ["adam", None, "sgd"]) == "sgd":
        return loss + abs(trial.suggest_float("momentum", 0, 1) - 0.9)
    return loss + 1


def unreliable(trial):
    if trial.number % 11 == 3:
        raise RuntimeError("before any parameter")
    loss = mixed(trial)
    if trial.number % 7 == 2:
        raise optuna.TrialPruned
    return {5: float("nan"), 8: float("inf")}.get(trial.number % 13, loss)


def run(objective, trials, sampler=None, **settings):
    study = optuna.create_study(sampler=sampler or KGMOSampler(seed=0), **settings)
    study.optimize(objective, trials, catch=RuntimeError)
    return study


both_forms = pytest.mark.parametrize("guided", [False, True])


def params(study):
    return [trial.params for trial in study.trials]


@pytest.mark.parametrize(("objective", "factor"), [(bowl, 20), (mixed, 3)])
def test_beats_random_search(objective, factor):
    ours, random = (
        np.median([run(objective, 120, make(seed=seed)).best_value for seed in range(5)])
        for make in (KGMOSampler, optuna.samplers.RandomSampler)
    )
    assert ours * factor < random


@both_forms
def test_maximising_mirrors_minimising(guided):
    sampler = KGMOSampler(seed=0, guided=guided)
    mirrored = run(lambda t: -mixed(t), 30, sampler, direction="maximize")
    assert params(mirrored) == params(run(mixed, 30, sampler))


def test_the_papers_form_gives_the_trials_of_the_first_release():
    last = {"rate": 0.03258039, "depth": 9, "dropout": 0.8, "optimiser": "sgd"}
    assert params(run(unreliable, 60))[-1] == pytest.approx(last | {"momentum": 0.35927696})


def test_the_seed_decides_the_search():
    first, again, *others = (params(run(bowl, 15, KGMOSampler(seed=s))) for s in (1, 1, 2, None))
    assert first == again
    assert first not in others


@pytest.mark.parametrize("form", [{}, {"thermal": "printed"}, {"guided": True}], ids=str)
def test_a_study_resumed_from_disk_continues_as_if_never_stopped(tmp_path, form):
    for trials in (2, 9, 1, 18):
        journal = optuna.storages.journal.JournalFileBackend(str(tmp_path / "journal"))
        resumed = run(
            unreliable,
            trials,
            KGMOSampler(seed=0, **form),
            storage=optuna.storages.JournalStorage(journal),
            study_name="resumed",
            load_if_exists=True,
        )
    assert params(resumed) == params(run(unreliable, 30, KGMOSampler(seed=0, **form)))


def test_a_pickled_study_continues_as_if_never_stopped():
    study = pickle.loads(pickle.dumps(run(mixed, 17)))
    study.optimize(mixed, 13)
    assert params(study) == params(run(mixed, 30))


@both_forms
def test_memory_changes_nothing_when_trials_finish_out_of_order_or_never(guided):
    def search(forget):
        rng = np.random.default_rng(0)
        study = optuna.create_study(sampler=KGMOSampler(seed=0, guided=guided))
        running = []
        for number in range(60):
            if forget:
                study.sampler = KGMOSampler(seed=0, guided=guided)
            trial = study.ask()
            loss = round(mixed(trial))  # Rounded, so that there are ties.
            if number != 7:
                running.append((trial, loss))
            if len(running) > 8:
                study.tell(*running.pop(rng.integers(len(running))))
        return params(study)

    assert search(forget=False) == search(forget=True)


def test_a_reused_sampler_carries_nothing_into_another_study_of_the_same_name():
    sampler = KGMOSampler(seed=0, population=5)
    run(lambda t: -bowl(t), 6, sampler, study_name="same")
    fresh = run(bowl, 30, KGMOSampler(seed=0, population=5))
    assert params(run(bowl, 30, sampler, study_name="same")) == params(fresh)


def test_threads_share_one_swarm():
    study = optuna.create_study(sampler=KGMOSampler(seed=0))
    study.optimize(bowl, 200, n_jobs=4)
    assert np.median([trial.value for trial in study.trials[-40:]]) < 2  # Random: about 30.


def test_threads_share_one_guide():
    study = optuna.create_study(sampler=KGMOSampler(seed=0, guided=True))
    study.optimize(bowl, 50, n_jobs=4)
    assert study.best_value < 0.1  # Random: about 3.


def rate_paths(starts, seed):
    """Exponents of the learning rate, (generation, molecule), in a search whose optimum is -3."""
    study = optuna.create_study(sampler=KGMOSampler(seed=seed, population=5))
    for start in starts:
        study.enqueue_trial({"rate": 10.0**start})
    study.optimize(lambda t: abs(log10(t.suggest_float("rate", 1e-5, 0.1, log=True)) + 3), 20)
    return np.log10([p["rate"] for p in params(study)]).reshape(4, 5)


def test_enqueued_trials_are_the_first_generation_and_each_molecule_moves_on_from_its_own():
    starts = [-5, -1, -4.2, -3, -1.8]
    paths = np.array([rate_paths(starts, seed) for seed in range(20)])
    steps = np.diff(paths, axis=1)
    assert np.allclose(paths[:, 0], starts)
    assert np.sign(steps[:, 0].mean(axis=0).round()).tolist() == [1, -1, 1, 0, -1]
    assert np.quantile(np.abs(steps), 0.98) <= 4 * GASES["scaled"].speed_limit


def test_a_short_search_from_an_even_start_spends_no_trial_on_a_repeat():
    for seed in range(10):
        assert len(np.unique(rate_paths(range(-5, 0), seed).round(6))) == 20


def test_a_pruned_trial_attracts_nothing_however_good_its_last_report():
    def search(report):
        def objective(trial):
            loss = bowl(trial)
            if trial.number % 4 == 1:
                trial.report(report, step=0)
                raise optuna.TrialPruned
            return loss

        return params(run(objective, 30))

    assert search(-1e9) == search(1e9)


def test_the_search_stays_random_until_a_trial_completes():
    study = run(lambda t: bowl(t) * float("nan"), 30)
    assert {trial.state for trial in study.trials} == {TrialState.FAIL}
    assert params(study) == params(run(bowl, 30, KGMOSampler(seed=0, population=30)))


def test_hyperband_brackets_do_not_split_the_swarm():
    def objective(trial):
        trial.report(0, step=0)
        trial.should_prune()  # Sets the brackets up.
        return bowl(trial)

    pruner = optuna.pruners.HyperbandPruner(max_resource=27)
    assert params(run(objective, 40, pruner=pruner)) == params(run(bowl, 40))


def test_the_swarm_follows_a_range_that_widens():
    study = run(lambda t: -t.suggest_float("x", 0, 1), 20)
    study.optimize(lambda t: -t.suggest_float("x", 0, 3), 100)
    assert study.best_params["x"] > 2.5


def test_several_objectives_are_refused():
    with pytest.raises(ValueError, match="one objective and this study has 2"):
        run(lambda t: (bowl(t), 0), 1, directions=["minimize", "maximize"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"population": 1}, "population is 1"),
        ({"population": 2.5}, "population is 2.5"),
        ({"seed": -1}, "seed is -1"),
        ({"thermal": "print"}, "did you mean 'printed'"),
        ({"guided": "false"}, "give True or False"),
        ({"constraints_func": [0]}, "give a function"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        KGMOSampler(**settings)
