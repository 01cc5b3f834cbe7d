"""The auditor's journey, through git, S3, PostgreSQL and `mlflow server`. The tests follow each
other: an author runs and pushes, and an auditor pulls and checks."""

import json
import re
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import commands
import optuna
import pytest
from integration import servers
from integration.servers import HOST, SECRET, Server, free_port, get
from mlflow import MlflowClient

from facefold import KGMOSampler
from facefold.datasets import demo
from facefold.records.record import Record

EXPERIMENT = "drawn-hog-svm"
ROW = "drawn (synthetic): hog-svm"
PROTOCOLS = ["holdout", "loso"]
SAID = []  # All that any command has printed.


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp
    with (
        servers.postgres("mlflow", "optuna") as postgres,
        servers.seaweedfs(folder("s3"), "study") as s3,
        servers.mlflow_server(served := folder("mlflow"), f"{postgres}/mlflow") as mlflow,
    ):
        home = folder("team")
        yield SimpleNamespace(
            postgres=postgres,
            s3=s3,
            mlflow=mlflow,
            served=served,
            home=home,
            author=home / "author",
            auditor=home / "far away" / "audit é",
        )


@pytest.fixture
def shared(team, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team.mlflow.replace("//", f"//team:{SECRET}@"))
    monkeypatch.setenv("OPTUNA_STORAGE", f"{team.postgres}/optuna")


def run(folder, line, *more):
    done = commands.run(*line.split(), *more, cwd=folder)
    SAID.append(done.stdout + done.stderr)
    return SAID[-1]


def sign_in(folder):
    run(folder, "dvc remote modify --local store access_key_id team")
    run(folder, "dvc remote modify --local store secret_access_key", SECRET)


def ran(said):
    return set(re.findall(r"Running stage '(\w+)", said)) - {"plan", "publish"}


def runs(url, level):
    client = MlflowClient(url)
    experiment = client.get_experiment_by_name("facefold").experiment_id
    return client.search_runs([experiment], f"tags.`facefold.level` = '{level}'")


def names(url, level):
    return sorted(found.info.run_name for found in runs(url, level))


def assert_shown(url, workspace):
    """Each record has one run there, with its score, and plots that the server can hand out."""
    for protocol in PROTOCOLS:
        record = Record(workspace / "results" / EXPERIMENT / protocol)
        (shown,) = [
            r for r in runs(url, "protocol") if r.data.tags["facefold.key"] == record.run["key"]
        ]
        assert shown.data.metrics["accuracy"] == record.metrics["accuracy"]
        query = f"run_uuid={shown.info.run_id}"
        files = json.loads(get(f"{url}/api/2.0/mlflow/artifacts/list?{query}"))["files"]
        plots = [file["path"] for file in files if file["path"].endswith(".svg")]
        assert any("confusion" in plot for plot in plots)
        for plot in plots:
            assert b"<svg" in get(f"{url}/get-artifact?{query}&path={plot}")


@contextmanager
def ui(workspace):
    port = free_port()
    with Server("facefold", "ui", "--no-browser", "--port", port, cwd=workspace) as server:
        server.wait_until(lambda: get(f"http://{HOST}:{port}/health"))
        yield f"http://{HOST}:{port}"
        SAID.append(server.output)


@pytest.mark.usefixtures("shared")
def test_the_authors_runs_reach_the_shared_server(team):
    demo.generate(team.home / "drawn", people=5, takes=1, size=48)
    run(team.home, "facefold init author --no-demo")
    protocols = [f"--protocol={protocol}" for protocol in PROTOCOLS]
    run(team.author, "facefold add ../drawn --cropped --method hog-svm", *protocols)
    run(team.author, "dvc remote add --default store s3://study/dvc")
    run(team.author, "dvc remote modify store endpointurl", team.s3)
    sign_in(team.author)
    assert "cannot be used" not in run(team.author, "dvc repro")
    run(team.author, "git add .")
    run(team.author, "git commit -m Baseline")
    assert names(team.mlflow, "experiment") == [ROW]
    assert_shown(team.mlflow, team.author)


def test_each_folds_search_is_a_study_in_postgresql(team):
    storage = f"{team.postgres}/optuna"
    found = optuna.get_all_study_names(storage)
    assert len(found) == 1 + 5
    for fit in Record(team.author / "results" / EXPERIMENT / "loso").run["fits"]:
        (name,) = [name for name in found if f"loso, fold {fit['fold']}," in name]
        study = optuna.load_study(study_name=name, storage=storage)
        assert max(study.trials, key=lambda trial: trial.value).params == fit["chosen"]


def test_queued_experiments_show_under_their_names(team):
    """In the workspace's own database, though each runs in a temporary copy."""
    for seed, name in enumerate(["first-try", "second-try"], 1):
        change = f"+experiments.{EXPERIMENT}.seeds=[{seed}]"
        run(team.author, "dvc exp run --queue --name", name, "-S", change)
    try:
        run(team.author, "dvc exp run --run-all")
    finally:
        run(team.author, "dvc queue stop")
    logged = runs(f"sqlite:///{team.author}/mlflow.db", "experiment")
    assert {r.info.run_name: r.data.params["seeds"] for r in logged} == {
        f"first-try: {ROW}, seed 1": "[1]",
        f"second-try: {ROW}, seed 2": "[2]",
    }


def test_the_auditor_pulls_verifies_and_sees_every_run_without_training(team):
    run(team.author, "dvc exp apply second-try")
    run(team.author, "git commit -am Better")
    run(team.author, "dvc push")
    run(team.home, "git init --bare origin.git")
    run(team.author, "git push ../origin.git HEAD:refs/heads/main")

    run(team.home, "git clone --branch main origin.git", team.auditor)
    sign_in(team.auditor)
    run(team.auditor, "dvc pull")
    said = run(team.auditor, "facefold verify")
    assert "Verified 2 records" in said
    assert "raw data" not in said  # It was at hand, and compared.
    with ui(team.auditor) as url:
        assert names(url, "experiment") == [f"second-try: {ROW}, seed 2"]
        assert len(runs(url, "fold")) == 5
        assert_shown(url, team.auditor)
    assert not (team.auditor / ".facefold/fits").exists()


def test_a_moved_workspace_keeps_working(team):
    team.auditor = team.auditor.rename(team.home / "moved")
    assert ran(run(team.auditor, "dvc repro")) == set()
    assert run(team.auditor, "git status --porcelain") == ""
    assert "Not checked" not in run(team.auditor, "facefold verify")
    with ui(team.auditor) as url:
        assert_shown(url, team.auditor)


@pytest.mark.usefixtures("shared")
def test_two_clones_log_one_result_once(team, monkeypatch):
    for clone in (team.auditor, team.author):
        run(clone, "facefold report --format csv")
    assert names(team.mlflow, "experiment") == [ROW, f"second-try: {ROW}, seed 2"]
    assert len(optuna.get_all_study_names(f"{team.postgres}/optuna")) == 2 * (1 + 5)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{team.postgres}/mlflow")  # Past the server.
    assert "Not checked" not in run(team.auditor, "facefold verify")


def test_a_wrong_password_costs_a_notice(team, monkeypatch):
    wrong = team.postgres.replace(SECRET, f"{SECRET}-mistyped")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{wrong}/mlflow")
    monkeypatch.setenv("OPTUNA_STORAGE", f"{wrong}/optuna")
    assert run(team.auditor, "facefold report --format csv").count("cannot be used") == 2


def test_no_credential_is_in_a_file_a_log_or_a_database(team):
    files = [path for top in (team.home, team.served) for path in top.rglob("*") if path.is_file()]
    holders = [path.name for path in files if SECRET.encode() in path.read_bytes()]
    assert holders == ["config.local"] * 2  # Where DVC was told to keep it, outside git.
    assert SECRET not in "".join(SAID) + run(team.author, "git log --all --patch")
    for database in ("mlflow", "optuna"):
        command = [servers.postgres_program("pg_dump"), f"{team.postgres}/{database}"]
        dump = subprocess.check_output(command, text=True)
        assert "hog-svm" in dump
        assert SECRET not in dump


def test_kgmo_resumes_a_study_in_postgresql_as_if_unbroken(team):
    def extend(storage, trials):
        sampler = KGMOSampler(seed=0, population=3)
        study = optuna.create_study(
            storage=storage, sampler=sampler, study_name="own", load_if_exists=True
        )
        study.optimize(lambda trial: trial.suggest_float("x", -1, 1) ** 2, trials)
        return [trial.params for trial in study.trials]

    extend(storage := f"{team.postgres}/optuna", 5)
    assert extend(storage, 5) == extend(None, 10)
