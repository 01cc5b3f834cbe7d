"""A workspace that the first release wrote (see make.sh). The tests follow a user's steps."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from commands import run

import facefold
from facefold.analysis.settings import applied
from facefold.records.finding import current_records
from facefold.report.page import report_page
from facefold.settings.defaults import DEFAULTS
from facefold.settings.schema import load_yaml
from facefold.tracking import Tracker
from facefold.workspace.plan import write_plan
from facefold.workspace.upgrade import upgrade


@pytest.fixture(scope="module", autouse=True)
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).with_name("f54b63a.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    run("git", "init", cwd=folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield folder


def runs():
    with closing(sqlite3.connect("mlflow.db")) as database:
        return database.execute("SELECT count(*) FROM runs").fetchone()[0]


def test_its_records_open_and_verify():
    records = current_records()
    assert [record.run["made"] for record in records] == ["trained"] * 5 + ["bundle"]
    assert applied(records[0])["training.epochs"] == 2
    assert "training.epochs" not in applied(records[1])
    assert "one-mine" in report_page(records)
    assert len(facefold.results()) == 6
    verdict = facefold.verify()
    assert verdict.mismatches == []
    assert not any("MLflow" in line for line in verdict.unchecked)


def test_its_database_gains_no_duplicates(workspace):
    before = runs()
    Tracker(workspace).sync(current_records())
    assert runs() == before


def test_its_bundle_and_its_registered_model_answer(workspace):
    import mlflow

    photo = "data/raw/one/P01/anger-1.png"
    assert facefold.Predictor("bundles/one-hog-svm", cropped=True)(photo)[0].label == "anger"
    mlflow.set_tracking_uri(f"sqlite:///{workspace / 'mlflow.db'}")
    try:
        model = mlflow.pyfunc.load_model("models:/one-hog-svm/1")
    finally:
        mlflow.set_tracking_uri(None)
    assert model.predict([photo], params={"cropped": True})["label"].tolist() == ["anger"]


def test_its_records_can_be_exported_until_their_code_is_edited(tmp_path):
    bundle = facefold.export("one-to-two", tmp_path / "bundle", track=False)
    assert "this very model" in (bundle / "card.md").read_text()
    text = Path("my_net.py").read_text()
    Path("my_net.py").write_text(text.replace("Avg", "Max"))
    try:
        with pytest.raises(facefold.UserError, match="changed after it was evaluated"):
            facefold.export("one-mine", tmp_path / "other")
    finally:
        Path("my_net.py").write_text(text)


def test_the_first_stage_asks_for_an_upgrade_which_keeps_the_users_edits():
    with pytest.raises(facefold.UserError, match="run `facefold upgrade`"):
        write_plan()
    assert "two-hog-svm: training.epochs never had an effect, and is taken out." in upgrade()
    assert upgrade() == []

    params, stages = Path("params.yaml").read_text(), Path("dvc.yaml").read_text()
    assert "features" not in params
    for comment in ("# The user's own comment.", "# And another.", "# A method is a recipe"):
        assert comment in params
    assert "  # The user's own stage.\n  count:" in stages
    assert load_yaml(params)["experiments"]["one-mine"]["set"]["training"] == {"epochs": 2}
    for name, stage in load_yaml(DEFAULTS / "dvc.yaml")["stages"].items():
        ours, theirs = (own.get("do", own) for own in (stage, load_yaml(stages)["stages"][name]))
        for key in ("deps", "outs", "params"):
            assert sorted(map(str, ours.get(key, ()))) == sorted(map(str, theirs.get(key, ())))


def test_the_upgraded_workspace_gives_the_same_scores(workspace):
    def accuracies():
        metrics = json.loads(Path("report/metrics.json").read_text())
        return {(n, p): own["accuracy"] for n in metrics for p, own in metrics[n].items()}

    before = accuracies()
    run("dvc", "repro", cwd=workspace)
    assert accuracies() == before
    assert facefold.verify().mismatches == []
