import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from commands import run

import facefold
from facefold.analysis.summary import summarise
from facefold.files import file_digest
from facefold.records.record import Record


@pytest.fixture(scope="module")
def original(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("verify")
    shutil.copytree(drawn, folder / "faces")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        facefold.evaluate("faces", "hog-svm", ["kfold", "loso"], cropped=True)
    return folder


@pytest.fixture
def loso(original, tmp_path, monkeypatch):
    """The LOSO record of a copy of the whole folder, which is the working directory."""
    shutil.copytree(original, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")
    return next(Path("evaluations").glob("*/loso"))


def edit_run(folder, change):
    content = json.loads((folder / "run.json").read_text())
    change(content)
    (folder / "run.json").write_text(json.dumps(content))


def edit_table(folder, name, change):
    """An edit that covers its tracks by mending the file's hash."""
    path = folder / f"{name}.parquet"
    change(pd.read_parquet(path)).to_parquet(path)
    edit_run(folder, lambda content: content["files"].update({path.name: file_digest(path)}))


def faults():
    return "\n".join(facefold.verify().mismatches)


def test_untouched_records_pass_wherever_they_move(loso):
    verdict = facefold.verify()
    assert (verdict.records, verdict.mismatches, verdict.unchecked) == (2, [], [])


def test_a_metric_that_facefold_has_gained_since_is_no_fault(loso, monkeypatch):
    def newer(record):
        metrics = summarise(record)
        return metrics | {"kappa": 0.5, "interval": metrics["interval"] | {"level": 0.95}}

    monkeypatch.setattr("facefold.auditing.checks.summarise", newer)
    assert faults() == ""
    edit_run(loso, lambda content: content["metrics"]["people"].pop("P01"))
    assert "metrics.people.P01" in faults()


def test_an_edited_prediction_fails(loso):
    edit_table(loso, "predictions", lambda table: table.assign(predicted=table["label"]))
    assert "do not follow from their probabilities" in faults()
    assert "metrics.accuracy is given as" in faults()


def test_a_changed_file_fails_by_its_hash(loso):
    pd.read_parquet(loso / "trials.parquet")[1:].to_parquet(loso / "trials.parquet")
    assert "trials.parquet has changed" in faults()


def test_an_edited_metric_fails_with_status_1(loso):
    edit_run(loso, lambda content: content["metrics"]["classes"]["fear"].update(f1=0.999))
    done = run("facefold", "verify", cwd=".", status=1)
    assert "metrics.classes.fear.f1 is given as 0.999" in done.stdout


def test_a_forgery_that_agrees_with_itself_fails_against_mlflow(loso):
    def perfect(table):
        truth = pd.get_dummies(table["label"], dtype=float).add_prefix("p.")
        return table.assign(predicted=table["label"], **truth)

    edit_table(loso, "predictions", perfect)
    edit_run(loso, lambda content: content.update(metrics=summarise(Record(loso))))
    assert all("MLflow" in fault for fault in facefold.verify().mismatches)
    assert "accuracy" in faults()
    edit_run(loso, lambda content: content.update(seconds=1.0))  # Posing as another execution.
    assert "with other predictions" in faults()


def test_an_edited_recipe_fails(loso):
    edit_run(loso, lambda content: content["recipe"]["input"].update(size=32))
    assert "its key does not follow from the recipe" in faults()


def test_a_replaced_archive_fails(loso):
    archive = shutil.make_archive("faces", "zip", "faces")
    (record,) = facefold.evaluate(archive, "hog-svm", "holdout", cropped=True)
    assert facefold.verify(record.folder).passed
    shutil.make_archive("faces", "zip", "faces/P01")
    assert "faces.zip has changed" in faults()


def test_a_changed_raw_file_fails(loso):
    first, second = sorted(Path("faces").rglob("*.png"))[:2]
    shutil.copy(second, first)
    assert f"{first.name} has changed" in faults()


def test_a_person_moved_across_a_fold_fails(loso):
    def move(table):
        table.loc[table.query("fold == 'P01' and role == 'test'").index[:3], "role"] = "train"
        return table

    edit_table(loso, "folds", move)
    assert "people on both sides of training and test (P01)" in faults()


def test_a_dropped_or_repeated_prediction_fails(loso):
    edit_table(loso, "predictions", lambda table: pd.concat([table[1:], table[-1:]]))
    assert "test samples not predicted" in faults()
    assert "test samples predicted too often" in faults()


def test_a_missing_record_fails(loso):
    shutil.rmtree(loso)
    assert "the loso record of the same experiment is missing" in faults()


def test_absent_raw_data_is_reported_as_unchecked(loso):
    shutil.rmtree("faces")
    verdict = facefold.verify()
    assert verdict.passed
    assert "raw data of faces is not at" in verdict.unchecked[0]
