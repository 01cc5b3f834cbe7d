"""A Dask scheduler with two worker processes. The tests follow each other, as the workers die."""

import os
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import dask
import pandas as pd
import pytest
import toys
from distributed import Client
from integration import witness
from integration.servers import HOST, PATIENCE, Server, free_port

import facefold
from facefold.datasets import demo
from facefold.errors import UserError
from facefold.protocols.registry import make_folds
from facefold.settings.recipe import Model

TABLE = toys.manifest()
WITNESSED = toys.NET.model_copy(update={"model": Model.parse({"class": "witness:Net"}, "")})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    elsewhere, port = tmp_path_factory.mktemp("node"), free_port()
    address = f"tcp://{HOST}:{port}"
    quiet = "--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"
    with ExitStack() as stack:

        def start(*command):
            return stack.enter_context(Server("dask", *command, *quiet, cwd=elsewhere))

        scheduler = start("scheduler", "--port", port)
        worker = "worker", address, "--nthreads", 1, "--memory-limit", 0, "--no-nanny"
        workers = [start(*worker).process for _ in range(2)]
        scheduler.wait_until(lambda: "Scheduler at" in scheduler.output)
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, PATIENCE)
        yield SimpleNamespace(address=address, workers=workers, client=client)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs in a fresh workspace, on a scheduler if one is given."""

    def run(recipe, protocol, scheduler="", trap=None):
        (folder := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        shutil.copy(witness.__file__, folder)
        if trap:
            (folder / "trap").write_text(str(trap))
        monkeypatch.chdir(folder)
        monkeypatch.setenv("FACEFOLD_SCHEDULER", scheduler)
        values, folds = toys.images(TABLE), make_folds(protocol, TABLE)
        workers = None if scheduler else 1
        return toys.run(TABLE, values, recipe, folds, folder / "work", workers=workers)

    return run


def assert_same(here, there, *names):
    for name in names:
        tables = (r.tables[name].drop(columns="seconds", errors="ignore") for r in (here, there))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.parametrize(
    ("method", "changes"),
    [("hog-svm", {}), ("convnet", {"training.epochs": 2, "model.args.widths": [4, 8]})],
)
def test_a_record_from_the_cluster_is_the_local_one(
    cluster, method, changes, tmp_path_factory, monkeypatch
):
    (desk := tmp_path_factory.getbasetemp() / "desk").mkdir(exist_ok=True)
    monkeypatch.chdir(desk)
    demo.generate(Path(method), people=4, takes=1, size=48)
    options = {"set": {"input.size": 32, **changes}, "cropped": True, "threads": 1}
    (here,) = facefold.evaluate(method, method, "loso", out="here", workers=1, **options)
    monkeypatch.setenv("FACEFOLD_SCHEDULER", cluster.address)
    shutil.rmtree(desk / ".facefold/fits")
    before = finished_tasks(cluster)
    (there,) = facefold.evaluate(method, method, "loso", out="there", **options)
    # One task a fold, and for a network one more that asks a worker for its device.
    assert finished_tasks(cluster) - before == (5 if method == "convnet" else 4)
    for key in ("key", "metrics"):
        assert there.run[key] == here.run[key]
    assert there.run["files"]["predictions.parquet"] == here.run["files"]["predictions.parquet"]
    assert facefold.verify("there").mismatches == []


def finished_tasks(cluster):
    return sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("sampler", ["kgmo", "tpe"])
def test_idle_workers_take_one_folds_trials_and_change_none(cluster, run, sampler):
    recipe = WITNESSED.changed({"search": {"sampler": sampler, "trials": 10}})
    here, there = run(recipe, "holdout"), run(recipe, "holdout", cluster.address)
    assert set(witness.fits()) == {worker.pid for worker in cluster.workers}
    assert_same(here, there, "trials", "predictions")


def test_a_worker_with_other_software_is_refused(cluster, run, monkeypatch):
    monkeypatch.setattr("facefold.evaluation.cluster.software", lambda: {"torch": "0.1"})
    with pytest.raises(UserError, match="runs another torch"):
        run(WITNESSED, "holdout", cluster.address)


def test_a_worker_killed_midway_costs_only_its_fold(cluster, run):
    here, there = run(WITNESSED, "loso"), run(WITNESSED, "loso", cluster.address, trap=4)
    assert {worker.poll() for worker in cluster.workers} == {None, -signal.SIGKILL}
    assert len(witness.fits()) == 6 + 1
    assert_same(here, there, "predictions", "curves")


def test_the_last_worker_still_does_the_work(cluster, run):
    run(WITNESSED, "holdout", cluster.address)
    assert witness.fits() != [os.getpid()]


def test_a_fit_that_kills_every_worker_is_explained(cluster, run):
    cluster.client.run_on_scheduler(
        lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
    )
    with pytest.raises(UserError, match="killed every Dask worker"):
        run(WITNESSED, "holdout", cluster.address, trap=1)


def test_a_missing_scheduler_is_explained(run):
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "1s"})
    with impatient, pytest.raises(UserError, match="No Dask scheduler answers"):
        run(WITNESSED, "holdout", f"tcp://{HOST}:{free_port()}")
