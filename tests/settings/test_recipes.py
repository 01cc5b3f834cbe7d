from pathlib import Path

import pytest

from facefold.errors import UserError
from facefold.settings.defaults import DEFAULTS
from facefold.settings.params import Params, load_params
from facefold.settings.recipe import load_recipe
from facefold.settings.schema import load_yaml, override

RECIPES = sorted([*DEFAULTS.glob("pipelines/*.yaml"), *DEFAULTS.glob("benchmarks/recipes/*.yaml")])


def recipe(method, **changes):
    return load_recipe(method, {k.replace("__", "."): v for k, v in changes.items()}, Path())


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_every_recipe_resolves_for_stills_and_clips(path):
    loaded = recipe(str(path))
    assert loaded.resolved(False).clips == loaded.resolved(True).clips == {}


def test_what_the_user_sets_wins_over_the_clips_section():
    assert recipe("hog-svm").resolved(True).input.size == 80
    assert recipe("hog-svm", input__size=64).resolved(True).input.size == 64
    assert recipe("hog-svm", input={"size": 64}).resolved(True).input.size == 64


def test_a_setting_can_join_the_search():
    changes = {"search.sampler": "kgmo", "search.space.model.dropout": {"low": 0.0, "high": 0.5}}
    space = load_recipe("convnet", changes, Path()).search.space
    assert set(space) == {"training.learning_rate", "model.dropout"}


def test_a_whole_space_replaces_the_default():
    changes = {"search": {"sampler": "tpe", "space": {"model.hidden": {"low": 8, "high": 64}}}}
    assert set(load_recipe("convnet", changes, Path()).search.space) == {"model.hidden"}


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_bytes(
        b"\xef\xbb\xbfclasses: [Angry, happy]\r\ntraining:\r\n  learning_rate: 1e-3\r\n"
    )
    loaded = recipe(str(path))
    assert (loaded.classes, loaded.training.learning_rate) == (["anger", "happiness"], 0.001)


@pytest.mark.parametrize(
    ("method", "changes", "message"),
    [
        ("hog-svn", {}, "did you mean 'hog-svm'"),
        ("convnet", {"training.epoch": 3}, "did you mean 'epochs'"),
        ("convnet", {"training.epochs": 0}, "training.epochs: input should be greater than 0"),
        ("convnet", {"training.batch.more": 1}, "not a section"),
        ("convnet", {"training.epochs.least": 1}, "did you mean 'least_steps'"),
        ("convnet", {"training.batch": 1}, "training.batch: input should be greater"),
        ("convnet", {"search.sampler": "grid"}, "needs a list of values"),
        ("convnet", {"search.sampler": "tpe", "search.space.input.size": [32]}, "share one input"),
        ("hog-svm", {"model.C": 5}, "also set search.sampler=none"),
        ("convnet", {"model.class": "a:B", "model.pretrained": True}, "loads its own weights"),
        ("convnet", {"model.frozen": True}, "needs a timm backbone"),
    ],
)
def test_mistakes_are_named(method, changes, message):
    with pytest.raises(UserError, match=message):
        load_recipe(method, changes, Path())


def test_the_default_experiments_are_valid():
    experiments = load_params(DEFAULTS).experiments.values()
    samplers = {load_recipe(e.method, e.set, DEFAULTS).search.sampler for e in experiments}
    assert samplers >= {"none", "random", "tpe", "kgmo"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"experiments.demo-hog-svm.dataset": "dem"}, "needs datasets.dem, which is missing"),
        ({"experiments.demo-hog-svm.grid": {"model.C": 1}}, "takes a list of values for model.C"),
        ({"datasets.a b; c": {}}, "should match pattern"),
    ],
)
def test_a_short_hand_edit_names_the_missing_entry(changes, message):
    with pytest.raises(UserError, match=message):
        Params.parse(override(load_yaml(DEFAULTS / "params.yaml"), changes), "params.yaml")
