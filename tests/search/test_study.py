import math

import pytest

from facefold import UserError
from facefold.search.study import best_trial, foreseeable, run_search
from facefold.settings.recipe import Search, load_recipe
from facefold.settings.samplers import POPULATION, SAMPLERS

RATE = "training.learning_rate"


def peaked(settings, should_prune):
    """Best at 1e-2, and diverging above 5e-2."""
    if settings[RATE] > 5e-2:
        return None
    score = 1 / (1 + (math.log10(settings[RATE]) + 2) ** 2)
    should_prune(score)
    return score


def rates(sampler, trials, seed, objective=peaked):
    rows = run_search(Search(sampler=sampler, trials=trials), objective, seed)
    return tuple(row["settings"][RATE] for row in rows)


def test_all_samplers_share_their_first_five_trials_and_no_more():
    searches = [rates(name, 7, seed=3) for name in SAMPLERS]
    assert len({own[:POPULATION] for own in searches}) == 1
    assert len({own[POPULATION:] for own in searches}) == len(SAMPLERS)
    assert searches == [rates(name, 7, seed=3) for name in SAMPLERS]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_search_quietly_nears_the_peak_and_prunes_poor_trials(sampler, capfd, recwarn):
    trials = run_search(Search(sampler=sampler, trials=20), peaked, seed=0)
    assert len(trials) == 20
    assert 3e-3 < best_trial(trials)["settings"][RATE] < 3e-2
    assert "pruned" in {trial["state"] for trial in trials[POPULATION:]}
    assert "pruned" not in {trial["state"] for trial in trials[:POPULATION]}
    assert capfd.readouterr() == ("", "")
    assert not [warning for warning in recwarn if "optuna" in warning.filename]


@pytest.mark.parametrize("sampler", ["gp", "cmaes"])
def test_samplers_that_ignore_pruned_trials_still_learn_from_them(sampler):
    def pruned_after_the_start(score):
        calls = []

        def objective(settings, should_prune):
            calls.append(settings)
            if len(calls) <= POPULATION:
                return peaked(settings, should_prune)
            assert should_prune(-1)
            return score(settings[RATE])

        return rates(sampler, 11, 0, objective)

    assert pruned_after_the_start(lambda rate: rate) != pruned_after_the_start(lambda rate: -rate)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_whole_numbers_and_choices_keep_their_kind(sampler):
    choices = ["adam"] if SAMPLERS[sampler].ranges_only else ["adam", "muon"]
    space = {"model.hidden": {"low": 8, "high": 64}, "training.optimiser": choices}
    search = Search(sampler=sampler, trials=7, space=space)
    trials = run_search(search, lambda settings, should_prune: settings["model.hidden"], seed=0)
    assert {type(trial["settings"]["model.hidden"]) for trial in trials} == {int}
    assert {trial["settings"]["training.optimiser"] for trial in trials} == set(choices)


def test_cmaes_refuses_choices_which_it_would_only_draw_at_random(tmp_path):
    changes = {"search.sampler": "cmaes", "search.space.training.optimiser": ["adam", "muon"]}
    with pytest.raises(UserError, match=r"ranges only, and training\.optimiser has a list"):
        load_recipe("convnet", changes, tmp_path)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_search_in_which_all_diverge_has_no_best(sampler):
    assert best_trial(run_search(Search(sampler=sampler, trials=7), lambda *_: None, 0)) is None


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [("random", range(7, 13)), ("cmaes", [7, 8, 9]), ("gp", []), ("kgmo-guided", [])],
)
def test_trials_trained_ahead_are_those_that_the_search_will_ask_for(sampler, expected):
    ahead = foreseeable(Search(sampler=sampler), list(range(7, 13)))
    assert ahead == list(expected)
    if ahead:
        calls = iter(range(13))
        guessed = rates(sampler, 13, 0, lambda *args: peaked(*args) if next(calls) < 7 else None)
        assert guessed[: ahead[-1] + 1] == rates(sampler, 13, 0)[: ahead[-1] + 1]
