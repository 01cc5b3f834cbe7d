"""One workspace under real DVC and MLflow. The tests follow each other, as a user's steps do."""

import json
import re
import shutil
from functools import partial

import commands
import pytest

from facefold.files import file_digest
from facefold.settings.defaults import PACKAGE
from facefold.sources import imported

EXPERIMENT = "drawn-hog-svm"
NET = "class Net:\n    fit = predict = None\n"


@pytest.fixture(scope="module")
def workspace(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline") / "my study"
    commands.run("facefold", "init", folder, "--no-demo", cwd=folder.parent)
    arguments = ("--cropped", "--method", "hog-svm", "--protocol", "loso")
    commands.run("facefold", "add", drawn, *arguments, cwd=folder)
    return folder


@pytest.fixture
def run(workspace):
    return partial(commands.run, cwd=workspace)


def ran(done):
    """The stages that ran, apart from the two that always do."""
    return set(re.findall(r"Running stage '(\w+)", done.stdout)) - {"plan", "publish"}


def test_add_keeps_comments_and_versions_a_copy(workspace, drawn):
    assert "# Each is a folder in data/raw." in (workspace / "params.yaml").read_text()
    assert (workspace / "data/raw/drawn.dvc").is_file()
    assert file_digest(workspace / "data/raw/drawn/labels.csv") == file_digest(drawn / "labels.csv")


def test_repro_runs_every_stage_and_ends_with_the_table(run, workspace):
    done = run("dvc", "repro")
    assert ran(done) == {"faces", "audit", "features", "evaluate", "report"}
    assert re.search(r"synthetic.*loso.*hog-svm +\d", done.stdout.split("stage publish")[-1], re.S)
    assert (workspace / "data/faces/drawn/contact-sheet.jpg").is_file()
    assert "Verified 1 record:" in run("facefold", "verify").stdout


def test_a_second_repro_recomputes_nothing_and_restores_mlflow(run, workspace):
    (workspace / "mlflow.db").unlink()
    assert ran(run("dvc", "repro")) == set()
    assert "Not checked" not in run("facefold", "verify").stdout


def test_an_experiment_reruns_only_what_its_setting_affects(run):
    run("git", "add", ".")
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Run")
    done = run("dvc", "exp", "run", "-S", f"experiments.{EXPERIMENT}.seeds=[0,1]")
    assert ran(done) == {"evaluate", "report"}
    metrics = json.loads(run("dvc", "metrics", "show", "--json").stdout)
    assert metrics[""]["data"]["report/metrics.json"]["data"][EXPERIMENT]["loso"]["accuracy"] > 0.25


def test_changed_data_is_never_left_stale(run, workspace):
    table = workspace / "data/raw/drawn/labels.csv"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    assert "labels.csv has changed" in run("facefold", "verify", status=1).stdout
    assert ran(run("dvc", "repro")) == {"faces", "audit", "features", "evaluate", "report"}
    record = json.loads((workspace / "results" / EXPERIMENT / "loso/run.json").read_text())
    assert record["metrics"]["n"] == 34
    assert f"{EXPERIMENT}.loso.accuracy" in run("dvc", "metrics", "diff", "--md").stdout
    run("dvc", "plots", "show")
    assert (workspace / "dvc_plots/index.html").is_file()


def test_a_recipe_that_is_forced_into_the_lock_fails_verify(run, workspace):
    recipe = workspace / "pipelines/hog-svm.yaml"
    recipe.write_text((text := recipe.read_text()).replace("equalise: true", "equalise: false"))
    run("dvc", "commit", "--force")
    assert "input.equalise is no longer" in run("facefold", "verify", status=1).stdout
    recipe.write_text(text)


def test_a_missing_record_fails_verify(run, workspace):
    shutil.rmtree(workspace / "results" / EXPERIMENT)
    assert "the record is missing" in run("facefold", "verify", status=1).stdout


def test_editing_a_users_network_changes_its_plan_and_no_other(run, workspace):
    (workspace / "my_net.py").write_text(NET)
    (workspace / "pipelines/mine.yaml").write_text("model: {class: 'my_net:Net'}")
    added = run("facefold", "add", "data/raw/drawn", "--method", "mine")
    assert "taken as cropped" in added.stdout

    def plans():
        run("facefold", "stage", "plan")
        return {path: path.read_text() for path in (workspace / "data/plan").rglob("*.json")}

    before = plans()
    (workspace / "my_net.py").write_text(f"{NET}    depth = 2")
    changed = [path.name for path, plan in plans().items() if plan != before[path]]
    assert changed == ["drawn-mine.json"]


@pytest.mark.parametrize(
    ("stage", "watched", "ignored"),
    [
        ("datasets.cropping", ["datasets.ravdess", "faces.crop"], ["models", "report"]),
        ("datasets.tensors", ["features.hog", "networks.backbone"], ["models", "report"]),
    ],
)
def test_a_stage_watches_the_code_that_it_runs_and_no_more(stage, watched, ignored):
    modules = imported(f"facefold.{stage}", PACKAGE.parent, "facefold.")
    assert {f"facefold.{name}" for name in watched} <= set(modules)
    assert not {f"facefold.{name}" for name in ignored} & set(modules)
