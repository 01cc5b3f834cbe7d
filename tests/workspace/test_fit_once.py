"""Which fits `dvc repro` trains. The tests follow each other, on a copy of facefold's code."""

import json
import shutil

import pytest
from commands import run

from facefold.settings.defaults import PACKAGE
from facefold.workspace.init import init_workspace

MODEL = """
from pathlib import Path
from sklearn.dummy import DummyClassifier

class Counted(DummyClassifier):
    def __init__(self, weights=None, strategy="prior"):
        super().__init__(strategy=strategy)
        self.weights = weights

    def fit(self, values, targets):
        with Path("trained").open("a") as file:
            file.write("x")
        return super().fit(values, targets)
"""
RECIPE = """
input: {size: 16, probes: 0}
model: {class: "mine:Counted", args: {weights: start.bin}}
"""
PARAMS = """
generated: {drawn: {people: 5, takes: 1}}
datasets: {drawn: {detector: none, size: 16}}
experiments:
  ablation:
    dataset: drawn
    method: mine
    protocols: [holdout]
    seeds: [0]
    grid: {model.args.strategy: [prior, uniform]}
cross: {}
exports: {}
report: {}
"""


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        yield shutil.copytree(PACKAGE, folder / "facefold")


@pytest.fixture(scope="module")
def workspace(code, tmp_path_factory):
    init_workspace(folder := tmp_path_factory.mktemp("study"))
    files = {"mine.py": MODEL, "pipelines/mine.yaml": RECIPE, "params.yaml": PARAMS}
    for name, text in (files | {"start.bin": "one"}).items():
        (folder / name).write_text(text)
    return folder


def trained(workspace):
    (workspace / "trained").write_text("")
    done = run("dvc", "repro", "evaluate", cwd=workspace)
    assert "Running stage 'evaluate@ablation'" in done.stdout
    return len((workspace / "trained").read_text())


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_grid_trains_each_variant(workspace):
    assert trained(workspace) == 2
    runs = [json.loads(path.read_text()) for path in workspace.glob("results/*/*/*/run.json")]
    assert {own["label"] for own in runs} == {"mine (strategy=prior)", "mine (strategy=uniform)"}


def test_comments_docstrings_and_a_new_metric_train_none(workspace, code):
    edit(
        workspace / "mine.py",
        "class Counted(DummyClassifier):",
        '# Why.\nclass Counted(DummyClassifier):\n    """How."""',
    )
    edit(code / "evaluation/fit.py", '"""One estimator', '# Why.\n"""A single estimator')
    edit(code / "analysis/summary.py", '"over_folds":', '"newest": 1.0,\n        "over_folds":')
    edit(code / "features/lbp.py", "POINTS = 8", "POINTS, UNUSED = 8, 0")
    assert trained(workspace) == 0
    assert all("newest" in path.read_text() for path in workspace.glob("results/*/*/*/run.json"))


def test_in_a_fresh_clone_a_new_seed_and_protocol_train_only_their_own(workspace, tmp_path):
    run("dvc", "remote", "add", "--default", "store", tmp_path / "remote", cwd=workspace)
    run("git", "add", ".", cwd=workspace)
    who = "-c", "user.name=test", "-c", "user.email=test@example.org"
    run("git", *who, "commit", "-m", "Run", cwd=workspace)
    run("dvc", "push", cwd=workspace)
    run("git", "clone", workspace, clone := tmp_path / "clone", cwd=tmp_path)
    run("dvc", "pull", "--allow-missing", cwd=clone)

    edit(clone / "params.yaml", "[holdout]\n    seeds: [0]", "[holdout, loso]\n    seeds: [1, 0]")
    assert trained(clone) == 2 * (1 + 2 * 5)


def test_a_replaced_weights_file_trains_all_that_use_it(workspace):
    (workspace / "start.bin").write_text("two")
    assert trained(workspace) == 2
    assert len(list(workspace.glob("data/fits/ablation/*"))) == 2
