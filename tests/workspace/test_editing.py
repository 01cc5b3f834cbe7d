"""Taking things out of a workspace, and out of the cache."""

import os
import re
from pathlib import Path

import pytest
from commands import run

from facefold import UserError, cache
from facefold.settings.editing import without_key
from facefold.settings.params import load_params
from facefold.workspace.init import init_workspace
from facefold.workspace.overrides import refuse_overruled_changes
from facefold.workspace.remove import remove


@pytest.fixture
def _workspace(tmp_path, monkeypatch):
    init_workspace(tmp_path)
    monkeypatch.chdir(tmp_path)


def comments():
    return [line for line in Path("params.yaml").read_text().splitlines() if "#" in line]


@pytest.mark.usefixtures("_workspace")
def test_a_data_set_takes_its_experiments_with_it_and_leaves_comments_and_raw_files():
    before = comments()
    for folder in ("data/raw/demo", "data/faces/demo", "results/demo-hog-svm"):
        Path(folder).mkdir(parents=True)

    assert remove("demo-clips-convnet-lstm") == ["Removed the experiment demo-clips-convnet-lstm."]
    remove("demo")

    params = load_params(Path())
    assert (params.experiments, [*params.datasets, *params.generated]) == ({}, ["demo-clips"] * 2)
    assert "experiments: {}" in Path("params.yaml").read_text()
    assert comments() == before
    assert [*Path("data").glob("*/demo"), *Path("results").iterdir()] == [Path("data/raw/demo")]
    with pytest.raises(UserError, match="did you mean 'demo-clips'"):
        remove("demo-clip")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:\n  b:\n  - 1\n  - 2\n  # Of c.\n  c: 3\n", "a:\n  # Of c.\n  c: 3\n"),
        ("a: # Why.\r\n  b: 1\r\n\r\nd: 2\r\n", "a: {} # Why.\r\n\r\nd: 2\r\n"),
        ("a: {b: 1, c: 3} # Why.\n", "a: {c: 3}       # Why.\n"),
        ("a:\n  b: {\n    x: 1\n  }\n  c: 3", "a:\n  c: 3"),
    ],
)
def test_a_key_is_cut_out_however_it_is_written(text, expected):
    assert without_key(text, "a", "b") == expected


@pytest.mark.usefixtures("_workspace")
def test_an_experiments_change_that_params_would_overrule_is_refused(monkeypatch):
    run("git", "add", ".", cwd=".")
    who = "-c", "user.name=test", "-c", "user.email=test@example.org"
    run("git", *who, "commit", "-m", "Start", cwd=".")
    monkeypatch.setenv("DVC_EXP_BASELINE_REV", "HEAD")
    recipe = Path("pipelines/convnet.yaml")
    recipe.write_text(recipe.read_text().replace("rate: 0.003", "rate: 0.001"))
    refuse_overruled_changes(load_params(Path()))

    recipe.write_text(re.sub(r"epochs: {.*}", "epochs: 2", recipe.read_text()))
    with pytest.raises(UserError, match=r"-S experiments\.demo-convnet\.set\.training\.epochs=2"):
        refuse_overruled_changes(load_params(Path()))


def test_pruning_takes_the_least_recently_used_and_nothing_of_the_users(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEFOLD_CACHE", str(tmp_path))
    for number, folder in enumerate(
        [*(cache.entry("fits", n) for n in range(3)), tmp_path / "a/b"]
    ):
        folder.mkdir(parents=True)
        (folder / "file").write_bytes(bytes(100))
        os.utime(folder, (number, number))
    cache.entry("fits", 0)

    assert cache.prune(250) == (100, 200)
    assert [cache.entry("fits", number).exists() for number in range(3)] == [True, False, True]
    assert cache.prune(0) == (200, 0)
    assert (tmp_path / "a/b/file").exists()
