"""A database that facefold 0.1.0 wrote, in a folder that has moved since."""

import os
import shutil
from importlib.metadata import entry_points

import mlflow
import numpy as np
import pytest

import facefold


def load(uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    model = mlflow.pyfunc.load_model("models:/old/1")
    return model.predict(np.zeros((32, 32), np.uint8), params={"cropped": True})


def test_its_runs_verify_and_gain_names_and_uar_but_no_duplicates(released):
    before = {run.info.run_id: run.data.metrics for run in released.runs()}
    for _ in ("as it was written", "as it is brought up to date"):
        assert released.tracker.absent(released.records) == []
        assert facefold.verify().mismatches == []
        released.tracker.sync(released.records)
    after = {run.info.run_id: run.data.metrics for run in released.runs()}
    assert after.keys() == before.keys()
    assert all(before[run].items() <= after[run].items() for run in before)
    assert {"loso.uar", "kfold.uar"} < released.run("experiment").data.metrics.keys()
    assert released.run("loso").info.run_name == "loso on drawn (synthetic): hog-svm (size=32)"
    assert released.notices.heard == []

    released.client.log_metric(released.run("P02").info.run_id, "accuracy", 0.99, step=1)
    assert "accuracy of fold P02" in released.tracker.mismatches(released.records)[0]


def test_a_run_that_it_left_running_is_marked_as_killed(released):
    released.client.update_run(released.run("P02").info.run_id, "RUNNING")
    released.tracker.sync([])
    assert released.run("P02").info.status == "KILLED"


@pytest.mark.filterwarnings("ignore")  # Of the version that the model asks for.
def test_its_model_loads_after_one_command_and_then_after_any_move(released, tmp_path, monkeypatch):
    assert entry_points(group="mlflow.artifact_repository"), "install facefold again"
    released.tracker.sync([])
    expected = load(released.client.tracking_uri, monkeypatch)
    assert len(expected) == 1

    os.chdir(tmp_path)  # The fixture goes back.
    moved = shutil.move(released.root, tmp_path / "moved again")
    assert load(f"sqlite:///{moved}/mlflow.db", monkeypatch).equals(expected)
