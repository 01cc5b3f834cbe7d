import math

import pytest

from facefold.search.study import POPULATION, best_trial, run_search
from facefold.settings.recipe import Search

RATE = "training.learning_rate"
SAMPLERS = ["random", "tpe", "kgmo"]


def peaked(settings, should_prune):
    """Best at 1e-2, and diverging above 5e-2."""
    if settings[RATE] > 5e-2:
        return None
    score = 1 / (1 + (math.log10(settings[RATE]) + 2) ** 2)
    should_prune(score)
    return score


def test_all_samplers_share_their_first_five_trials_and_no_more():
    searches = [run_search(Search(sampler=name), peaked, seed=3) for name in SAMPLERS]
    rates = [[trial["settings"][RATE] for trial in trials] for trials in searches]
    assert len({tuple(own[:POPULATION]) for own in rates}) == 1
    assert len({tuple(own[POPULATION:]) for own in rates}) == 3
    assert [len(own) for own in rates] == [20] * 3


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_search_nears_the_peak_and_prunes_poor_trials(sampler):
    trials = run_search(Search(sampler=sampler, trials=30), peaked, seed=0)
    assert 3e-3 < best_trial(trials)["settings"][RATE] < 3e-2
    assert "pruned" in {trial["state"] for trial in trials[POPULATION:]}
    assert "pruned" not in {trial["state"] for trial in trials[:POPULATION]}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_whole_numbers_and_choices_keep_their_kind(sampler):
    space = {"model.hidden": {"low": 8, "high": 64}, "training.optimiser": ["adam", "muon"]}
    search = Search(sampler=sampler, trials=12, space=space)
    trials = run_search(search, lambda settings, should_prune: settings["model.hidden"], seed=0)
    assert {type(trial["settings"]["model.hidden"]) for trial in trials} == {int}
    assert {trial["settings"]["training.optimiser"] for trial in trials} == {"adam", "muon"}


def test_a_search_in_which_all_diverge_has_no_best():
    assert best_trial(run_search(Search(sampler="kgmo", trials=7), lambda *_: None, 0)) is None
