from pathlib import Path

import numpy as np
import pytest
import torch
import toys

from facefold.errors import UserError
from facefold.evaluation.method import load_method
from facefold.models.length import batch_size, epoch_steps
from facefold.models.neural.batches import Epochs
from facefold.settings.defaults import DEFAULTS
from facefold.settings.recipe import load_recipe

RECIPES = [path.stem for path in sorted(DEFAULTS.glob("pipelines/*.yaml"))]
NETWORKS = [name for name in RECIPES if load_recipe(name, {}, Path()).model.name != "svm"]


def length(training, samples):
    batch = batch_size(training, samples)
    return training.epochs, epoch_steps(training, samples, batch), batch


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("clips", [False, True])
def test_every_recipe_fits_small_and_large_sets_and_leaves_fer_2013_whole(name, clips):
    training = load_recipe(name, {}, Path()).resolved(clips).training
    epochs, steps, _ = length(training, 140)
    assert epochs * steps >= 100
    assert np.prod(length(training, 3_000_000)) <= 2_000_000
    _, steps, batch = length(training, 28_709)
    assert steps == 28_709 // batch


@pytest.mark.parametrize("samples", [140, 300_000])
def test_a_number_of_epochs_is_that_many_passes(samples):
    recipe = load_recipe("convnet", {}, Path())
    for changed in (
        load_recipe("convnet", {"training": {"epochs": 20}}, Path()),
        recipe.changed({"training.epochs": 20}),  # As a search changes it.
    ):
        assert length(changed.training, samples) == (20, samples // 64, 64)


def trial_length(changes, samples, settings=None):
    recipe = load_method("convnet", {"search.sampler": "tpe", **changes}, False).recipe
    return length(recipe.changed(recipe.trial(settings or {})).training, samples)


@pytest.mark.parametrize("samples", [140, 28_709, 300_000])
def test_a_proxy_takes_fewer_of_the_same_epochs(samples):
    _, steps, batch = length(load_recipe("convnet", {}, Path()).training, samples)
    assert trial_length({}, samples) == (3, 30, batch)
    unfixed = {"search.proxy.training.steps": None}
    assert trial_length(unfixed, samples) == (3, steps, batch)
    assert trial_length({**unfixed, "training.epochs": 20}, samples) == (3, samples // 64, 64)


def test_the_parts_of_a_rule_can_be_searched_where_they_act():
    count, least = (
        {"search.space": {f"training.epochs.{key}": [5, 9]}} for key in ("count", "least_steps")
    )
    assert trial_length(count, 28_709, {"training.epochs.count": 9}) == (9, 30, 64)
    with pytest.raises(UserError, match="is a plain number here"):
        trial_length({**count, "training.epochs": 20}, 140)
    with pytest.raises(UserError, match="least_steps has no effect"):
        trial_length(least, 140)


def test_a_rule_shrinks_only_an_automatic_batch():
    automatic, given = (load_recipe("convnet", s, Path()) for s in ({}, {"training.batch": 64}))
    assert length(automatic.training, 140) == (20, 30, 16)
    assert length(given.training, 140) == (20, 30, 64)


def test_short_epochs_together_show_every_sample_once_a_pass():
    train = toys.samples(np.arange(80).reshape(-1, 1, 1), np.arange(80) % 2)
    recipe = toys.NET.changed({"training.epochs": {"count": 5, "most_samples": 160}})
    epochs, seen = Epochs(train, recipe, 0, torch.device("cpu")), []
    for epochs.number in range(5):
        seen += [value for values, _, _ in epochs for value in values.flatten().tolist()]
    assert sorted(seen[:80]) == sorted(seen[80:]) == list(range(80))
    assert seen[:80] != seen[80:]


def test_fixed_steps_leave_no_limit_to_set():
    assert length(load_method("convnet", {"training.steps": 3}, False).recipe.training, 200)[1] == 3
    with pytest.raises(UserError, match="least_steps cannot"):
        load_method("convnet", {"training.steps": 3, "training.epochs.least_steps": 900}, False)
