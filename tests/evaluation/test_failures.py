"""When things go wrong: a right result or a clear error, and no finished work lost."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys
from PIL import Image

import facefold
from facefold.datasets import read_dataset
from facefold.evaluation.fit import Fit
from facefold.files import file_digest
from facefold.models.neural import training
from facefold.progress import SILENT
from facefold.protocols.registry import make_folds
from facefold.settings.params import Params
from facefold.tracking import Tracker
from facefold.workspace.copying import import_dataset
from facefold.workspace.init import init_workspace

pytestmark = pytest.mark.usefixtures("desk")
SMALL = {"cropped": True, "set": {"input.size": 32, "input.probes": 0}}

STUDY = """
import os, signal, sys, pathlib, toys
from facefold.protocols.registry import make_folds

def study(work):
    table = toys.manifest()
    search = {"sampler": "kgmo", "trials": 2, "proxy": {"training.epochs": 1}}
    recipe, folds = toys.NET.changed({"search": search}), make_folds("subject-kfold", table, 2)
    return toys.run(table, toys.images(table), recipe, folds, work).tables

def die_in_the_second_folds_last_epoch(event, arguments):
    if event == "os.rename" and pathlib.Path(arguments[1]).match("unfinished/*/epoch.ckpt"):
        saves.append(arguments)
        if len(saves) == 6:
            os.kill(os.getpid(), signal.SIGKILL)

if __name__ == "__main__":
    from facefold.models.neural import training

    training.CHECKPOINT_SECONDS, saves = 0, []
    sys.addaudithook(die_in_the_second_folds_last_epoch)
    study(pathlib.Path(sys.argv[1]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_study_trains_only_what_is_left_and_predicts_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(toys.__file__).parent), prepend=os.pathsep)
    killed = subprocess.run([sys.executable, "-c", STUDY, tmp_path / "killed"])
    assert killed.returncode == -signal.SIGKILL
    assert list(tmp_path.rglob("*.partial"))
    exec(STUDY, script := {"__name__": "study"})
    unbroken = script["study"](tmp_path / "unbroken")

    epochs = []
    hook = lambda module: epochs.append(module.current_epoch + 1)  # noqa: E731
    monkeypatch.setattr(training.ExpressionModule, "on_train_epoch_start", hook)
    resumed = script["study"](tmp_path / "killed")
    assert epochs == [3]
    for name in ("predictions", "curves"):
        pd.testing.assert_frame_equal(resumed[name], unbroken[name], check_exact=True)
    assert not list(tmp_path.rglob("*.partial"))


def test_only_unchanged_inputs_resume(drawn, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEFOLD_CACHE", str(tmp_path / "cache"))
    shutil.copytree(drawn, folder := tmp_path / "set")
    fitted, tune = [], Fit.tune

    def interrupted_in_the_last_fold(fit):
        if fit.fold == "P05":
            raise KeyboardInterrupt
        fitted.append(fit.fold)
        return tune(fit)

    def fits():
        fitted.clear()
        with pytest.raises(KeyboardInterrupt):
            facefold.evaluate(folder, "hog-svm", "loso", workers=1, **SMALL)
        return len(fitted)

    monkeypatch.setattr(Fit, "tune", interrupted_in_the_last_fold)
    assert (fits(), fits()) == (4, 0)
    Image.open(image := folder / "P01/anger-1.png").rotate(5).save(image)
    assert fits() == 4


@contextmanager
def files_up_to(size):
    """Writing past `size` fails as on a full disk, with an OSError from the system."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_leaves_no_half_output_and_the_rerun_is_right(drawn, tmp_path, monkeypatch):
    (expected,) = facefold.evaluate(drawn, "hog-svm", "holdout", out=tmp_path / "roomy", **SMALL)
    monkeypatch.setenv("FACEFOLD_CACHE", str(tmp_path / "cache"))
    with files_up_to(50_000), pytest.raises(OSError, match="File too large"):
        facefold.evaluate(drawn, "hog-svm", "holdout", out=tmp_path / "out", **SMALL)
    assert not list(tmp_path.glob("cache/*/*"))
    (record,) = facefold.evaluate(drawn, "hog-svm", "holdout", out=tmp_path / "out", **SMALL)
    pd.testing.assert_frame_equal(record.answers, expected.answers)


def test_an_unreachable_server_costs_no_training(drawn, desk, monkeypatch):
    with socket.socket() as closed, monkeypatch.context() as patch:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        records = facefold.evaluate(drawn, "hog-svm", "holdout", seeds=[7], **SMALL)
    tracker = Tracker(desk)
    assert tracker.absent(records) == records
    tracker.sync(records)
    assert tracker.absent(records) == []


@pytest.mark.parametrize("recipe", [toys.SVM, toys.NET], ids=["svm", "network"])
def test_a_class_that_only_one_person_shows_is_missed_in_their_fold_alone(recipe, tmp_path):
    table = toys.manifest(people=3)
    table.loc[(table["subject"] != "P0") & (table["label"] == "anger"), "label"] = "fear"
    values = toys.descriptors(table, 0.1) if recipe is toys.SVM else toys.images(table)
    folds = make_folds("loso", table)
    results = toys.run(table, values, recipe, folds, tmp_path)
    answers = results.tables["predictions"]
    assert ((answers["p.anger"] == 0) == (answers["fold"] == "P0")).all()
    assert np.allclose(answers.filter(like="p.").sum(axis=1), 1)
    if recipe is toys.SVM:
        assert ((answers["predicted"] == answers["label"]) == (answers["label"] != "anger")).all()


def test_a_fold_with_one_class_to_train_on_is_explained(tmp_path):
    table = toys.manifest(people=3).assign(label=["anger"] * 12 + ["fear"] * 24)
    with pytest.raises(facefold.UserError, match=r"Fold P\d .* two classes"):
        toys.run(table, toys.descriptors(table), toys.SVM, make_folds("loso", table), tmp_path)


def test_add_copies_a_table_of_absolute_paths_so_that_it_stands_alone(drawn, tmp_path, monkeypatch):
    shutil.copytree(drawn, folder := tmp_path / "set")
    table = pd.read_csv(folder / "labels.csv")
    table = table.assign(path=[folder / path for path in table["path"]], note="=1+1")
    table.to_csv(folder / "labels.csv", index=False)
    originals = {path: file_digest(path) for path in folder.rglob("*.*")}
    init_workspace(tmp_path / "study", demo=False)
    monkeypatch.chdir(tmp_path / "study")
    import_dataset(dataset := read_dataset(folder), target := Path("data/raw/set"), SILENT)
    assert {path: file_digest(path) for path in folder.rglob("*.*")} == originals

    Image.new("L", (8, 8)).save(table["path"][0])
    with pytest.raises(facefold.UserError, match="holds other data"):
        import_dataset(dataset, target, SILENT)
    shutil.rmtree(folder)
    copy, columns = read_dataset(target), ["label", "subject", "note"]
    pd.testing.assert_frame_equal(copy.manifest[columns], dataset.manifest[columns])
    assert copy.frames(0, 1)[0].pixels.shape[:2] == (48, 48)
    assert not list(target.rglob("*.csv"))  # Where a spreadsheet would run the note.


@pytest.mark.parametrize("name", ["a b", "a;b", "$(a)", "-a", "../a", "a\n"])
@pytest.mark.parametrize("section", ["generated", "datasets"])
def test_no_name_that_a_shell_would_read_reaches_a_stage(section, name):
    empty = {name: {} for name in Params.model_fields}
    Params.parse(empty | {section: {"a-b": {}}}, "")
    with pytest.raises(facefold.UserError, match="should match pattern"):
        Params.parse(empty | {section: {name: {}}}, "")


@pytest.mark.parametrize(
    ("detector", "cure"), [("yunnet", "did you mean 'yunet'"), ("DLIB", "did you mean 'dlib'")]
)
def test_a_misspelt_choice_is_refused_with_the_nearest(drawn, detector, cure):
    with pytest.raises(facefold.UserError, match=f"detector: unknown choice '{detector}'; {cure}"):
        facefold.audit(drawn, preparation={"detector": detector})


def test_a_table_without_any_prediction_is_not_scored_as_zero(drawn, tmp_path):
    (tmp_path / "theirs.csv").write_text("path,predicted\nP01/anger-1.png,\n")
    with pytest.raises(facefold.UserError, match=r"theirs\.csv has nothing in"):
        facefold.audit(drawn, predictions=tmp_path / "theirs.csv", cropped=True)
