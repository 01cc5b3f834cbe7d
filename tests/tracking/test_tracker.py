import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pandas as pd
import pytest

import facefold
from facefold.errors import UserError
from facefold.files import file_digest, read_json, write_json
from facefold.records.record import Record
from facefold.tracking import Tracker, database
from facefold.tracking.client import Client
from facefold.tracking.process import mlflow_settings

EPOCHS = [
    {"epoch": n, "train_loss": 1 / n, "validation_loss": 2 / n, "validation_accuracy": n / 4}
    for n in (1, 2, 3)
]
SYNC = """
import logging, os, sys, threading
import cv2  # Its import changes the environment.
from pathlib import Path
from facefold.records.record import Record, record_folders
from facefold.progress import Progress
from facefold.tracking import Tracker
progress = Progress()
progress.notice = print
tracker, records = Tracker(Path(), progress), list(map(Record, record_folders(Path("evaluations"))))
for name in ("MLFLOW_DISABLE_TELEMETRY", "KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK"):
    os.environ.pop(name, None)
os.environ["_MLFLOW_TELEMETRY_SESSION_ID"] = "of a parent that imported MLflow"
loggers = [logging.getLogger(name) for name in ("", "mlflow", "alembic", "sqlalchemy.engine")]
def state():
    return dict(os.environ), threading.enumerate(), [(x.level, x.propagate) for x in loggers]
before = state()
tracker.sync(records)
tracker.log_report(records, lambda remote: "<p>page</p>")
assert state() == before, (before[1:], state()[1:], before[0].items() ^ os.environ.items())
print(len(tracker.absent(records)), tracker.mismatches(records), "mlflow" in sys.modules)
"""
TRAIN = """
import time
from pathlib import Path
from facefold.records.record import Record, record_folders
from facefold.tracking import Tracker
with Tracker(Path()).watch(Record(record_folders(Path("evaluations"))[1]).run) as on_epoch:
    on_epoch(0, "P02", {"epoch": 1, "train_loss": 1.0})
    time.sleep(120)
"""


def statuses(workspace, key):
    return [run.info.status for run in workspace.runs() if run.data.tags["facefold.family"] == key]


def python(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def edited(record, change):
    run = read_json(record.folder / "run.json")
    change(run)
    write_json(record.folder / "run.json", run)
    return Record(record.folder)


def fresh(record):
    """As if it were another experiment's, which MLflow has not seen."""
    return edited(record, lambda run: run.update(key="new", experiment_key="new", label="new"))


def head_of(record):
    late = ("metrics", "files", "fits", "seconds", "device")
    return {key: value for key, value in record.run.items() if key not in late}


def folder_of(run):
    return Path(url2pathname(urlsplit(run.info.artifact_uri).path))


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@pytest.fixture
def closed_port():
    with socket.socket() as bound:  # Ours, and never listening.
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def test_one_row_compares_the_protocols_with_folds_below(workspace):
    holdout, loso = workspace.records
    (parent,) = workspace.runs("experiment")
    assert parent.info.run_name == "drawn (synthetic): hog-svm (size=32)"
    assert parent.data.metrics["loso.accuracy"] == round(loso.metrics["accuracy"], 4)
    assert parent.data.metrics["holdout.accuracy"] == round(holdout.metrics["accuracy"], 4)
    run = workspace.run("loso")
    assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert (run.data.tags["tells"], run.data.tags["synthetic"]) == ("new faces", "true")
    assert run.data.metrics["accuracy"] == loso.metrics["accuracy"]
    assert run.info.run_name == f"loso on {parent.info.run_name}"
    assert run.data.metrics["loso.uar"] == round(loso.metrics["mean_class_accuracy"], 4)
    assert loso.run["dataset"]["raw_digest"].startswith(run.inputs.dataset_inputs[0].dataset.digest)
    assert len([key for key in run.data.metrics if key.startswith("recall/")]) == 7
    assert {"a+b@c", "a@b+c"} < loso.metrics["classes"].keys()

    assert len(workspace.runs("fold")) == 4
    fold = workspace.run("O'Neil/李@1")
    assert fold.data.tags["mlflow.parentRunId"] == run.info.run_id
    assert fold.data.metrics["accuracy"] == loso.metrics["folds"]["O'Neil/李@1"]["accuracy"]
    trials = loso.table("trials").query('fold == "O\'Neil/李@1"')
    assert workspace.history(fold, "trials/value") == list(enumerate(trials["value"])) != []
    assert {run.info.status for run in workspace.runs()} == {"FINISHED"}


def test_only_the_settings_that_acted_are_shown_and_the_searched_as_chosen(workspace):
    holdout = workspace.records[0]
    chosen = holdout.run["fits"][0]["chosen"]["model.C"]
    row, run = workspace.run("experiment").data.params, workspace.run("holdout").data.params
    assert float(run["model.C"]) == float(row["holdout.model.C"]) == chosen
    assert "model.C" not in row
    assert run["model.solver"] == row["holdout.model.solver"] == "libsvm"
    for params in (row, run):
        assert (params["input.size"], params["preparation.detector"]) == ("32", "none")
        assert not {"training.epochs", "model.dropout", "folds"} & params.keys()


def test_each_fold_has_its_own_time(workspace):
    for fit in workspace.records[1].run["fits"]:
        info = workspace.run(fit["fold"]).info
        seconds = fit["fit_seconds"] + fit["predict_seconds"]
        assert info.end_time - info.start_time == round(1000 * seconds)


def test_reruns_are_told_apart_by_name(workspace):
    def rerun(key, size=32, **changes):
        def change(run):
            run.update(key=key, experiment_key=key, **changes)
            run["settings"]["input.size"] = size

        workspace.tracker.sync([edited(workspace.records[0], change)])

    rerun("other code")
    rerun("other size", size=16)
    rerun("other seed", seeds=[7])
    for folds in (2, 3):
        rerun(f"{folds} folds", seeds=[8], protocol="kfold", folds=folds)
    name = "drawn (synthetic): hog-svm (size=32)"
    names = {run.info.run_name.removeprefix(name) for run in workspace.runs("experiment")}
    assert names == {
        "",
        " #2",
        " [input.size=16]",
        ", seed 7",
        ", seed 8",
        ", seed 8 [kfold.folds=3]",
    }


@pytest.mark.parametrize(
    ("commit", "dirty", "said"),
    [
        (None, True, "no commit, with uncommitted files"),
        ("ab" * 20, False, "commit abababababab, with no uncommitted files"),
    ],
)
def test_a_run_says_where_it_stands_in_git(workspace, commit, dirty, said):
    record = fresh(workspace.records[0])
    workspace.tracker.sync([edited(record, lambda r: r.update(git_commit=commit, git_dirty=dirty))])
    tags = workspace.run("drawn (synthetic): new").data.tags
    assert tags["git"] == said
    assert said in tags["mlflow.note.content"]
    assert tags.get("mlflow.source.git.commit") == commit


def test_a_name_and_a_description_that_the_user_gave_stay(workspace):
    run = workspace.run("loso").info.run_id
    workspace.client.update_run(run, name="for the paper")
    workspace.client.set_tag(run, "mlflow.note.content", "Table 2")
    shutil.rmtree(workspace.root / "mlartifacts")
    workspace.tracker.sync(workspace.records)
    assert folder_of(workspace.run("for the paper")).is_dir()
    assert workspace.run("for the paper").data.tags["mlflow.note.content"] == "Table 2"


def test_evaluating_leaves_the_process_as_it_was(workspace, monkeypatch):
    import mlflow
    from mlflow.telemetry import utils

    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    create, telemetry_off = mlflow.MlflowClient.create_run, []

    def create_run(*arguments):
        telemetry_off.append(utils.MLFLOW_DISABLE_TELEMETRY.get())
        return create(*arguments)

    def state():
        levels = [logging.getLogger(name).level for name in ("", "mlflow", "alembic")]
        threads = [thread for thread in threading.enumerate() if "mlflow" in thread.name.lower()]
        return dict(os.environ), levels, threads, mlflow.get_tracking_uri(), mlflow.active_run()

    monkeypatch.setattr(mlflow.MlflowClient, "create_run", create_run)
    before = state()
    facefold.evaluate(
        "drawn", "hog-svm", "holdout", set={"input.size": 32}, seeds=[1], cropped=True
    )
    assert state() == before
    assert telemetry_off == [True, True]


def test_a_run_whose_process_died_is_marked_as_killed_and_a_living_one_is_not(workspace):
    record = fresh(workspace.records[1])
    training = python(TRAIN)
    try:
        eventually(lambda: len(workspace.runs("fold")) == 4 + 1)
        workspace.tracker.sync([])
        assert statuses(workspace, "new") == ["RUNNING"] * 3
    finally:
        training.kill()
        training.communicate()
    changed = {**head_of(record), "key": "other", "experiment_key": "other"}
    with workspace.tracker.watch(changed):
        pass
    assert statuses(workspace, "new") == ["KILLED"] * 3
    workspace.tracker.sync([record])
    assert statuses(workspace, "new") == ["FINISHED"] * (1 + 1 + 4)


def test_a_protocol_keeps_its_score_when_the_next_one_fails(workspace, monkeypatch):
    from facefold.evaluation import experiment

    def run_fits(fits, *rest, run=experiment.run_fits):
        if len(fits) > 1:
            raise MemoryError
        run(fits, *rest)

    monkeypatch.setattr(experiment, "run_fits", run_fits)
    with pytest.raises(MemoryError):
        facefold.evaluate("drawn", "lbp-svm", ["holdout", "loso"], cropped=True)
    row = workspace.run("drawn (synthetic): lbp-svm")
    assert (row.info.status, "holdout.accuracy" in row.data.metrics) == ("FAILED", True)


def test_a_record_scored_again_by_other_code_gets_a_run_of_its_own(workspace):
    def rescore(run):
        run["started"] = "2031-01-01T00:00:00+00:00"
        run["metrics"]["interval"]["low"] = 0.001

    record = edited(workspace.records[0], rescore)
    assert "interval.low" in workspace.tracker.mismatches([record])[0]
    workspace.tracker.sync([record])
    assert workspace.tracker.mismatches([record]) == workspace.tracker.absent([record]) == []
    assert len(workspace.runs("experiment")) == 2


def test_a_record_that_gained_a_metric_keeps_its_run(workspace):
    def rewrite(run):
        run["started"] = "2031-01-01T00:00:00+00:00"
        run["metrics"]["calibration"]["brier"] = 0.25
        run["metrics"]["folds"]["P03"]["uar"] = 0.5

    before, first = [run.info.run_id for run in workspace.runs()], workspace.records[1]
    record = edited(first, rewrite)
    assert workspace.tracker.mismatches([record]) == []
    workspace.tracker.sync([record])
    both = [first, record]
    assert workspace.tracker.mismatches(both) == workspace.tracker.absent(both) == []
    assert [run.info.run_id for run in workspace.runs()] == before
    assert workspace.run("loso").data.metrics["calibration.brier"] == 0.25


def test_files_follow_a_move_come_back_when_deleted_and_hold_no_face(workspace):
    shutil.rmtree(workspace.root / "mlartifacts")
    workspace.tracker.sync(workspace.records)
    run = workspace.run("loso")
    folder = folder_of(run)
    assert folder.is_relative_to(workspace.root)
    plot = (folder / "confusion.svg").read_text("utf-8")
    for named in ("drawn", "hog-svm", f"{run.data.metrics['accuracy']:.1%}"):
        assert named in plot
    assert run.data.metrics["unanswered_samples"] == 1
    assert read_json(folder / "unanswered_samples.json")["data"][0][0] == "P02/neutral-1.png"
    assert len(read_json(folder / "trials.json")["data"]) == 16
    for path, content in snapshot(workspace.root / "mlartifacts").items():
        assert path.suffix in (".svg", ".json")
        assert b"<image" not in content
    assert workspace.notices.heard == []


def test_a_rerun_adds_no_run_and_is_guarded_too(workspace):
    before = [run.info.run_id for run in workspace.runs()]
    first = workspace.records[1].run
    options = {"set": {"input.size": 32}, "cropped": True, "threads": 1}
    records = facefold.evaluate("drawn", "hog-svm", ["holdout", "loso"], **options)
    assert records[1].run["started"] != first["started"]
    assert [run.info.run_id for run in workspace.runs()] == before
    assert workspace.tracker.mismatches(records) == workspace.tracker.absent(records) == []
    loso = edited(records[1], lambda run: run["files"].update({"predictions.parquet": "0"}))
    assert "predictions.parquet" in workspace.tracker.mismatches([loso])[0]


def test_two_processes_restore_a_deleted_database_once_and_a_third_never_imports_mlflow(
    workspace, monkeypatch
):
    monkeypatch.delenv("MLFLOW_SQLALCHEMYSTORE_POOLCLASS")
    (workspace.root / "mlflow.db").unlink()
    for process in [python(SYNC), python(SYNC)]:
        assert process.communicate()[0].startswith("0 []")
    assert len(workspace.runs()) == 1 + 2 + 4 + 1
    assert python(SYNC).communicate()[0] == "0 [] False\n"


def test_a_new_installation_builds_a_database_that_takes_runs(workspace, monkeypatch, tmp_path):
    monkeypatch.setattr(database, "cache_from_source", lambda source: tmp_path / "none.pyc")
    with mlflow_settings():
        (workspace.root / "mlflow.db").write_bytes(database.empty_database.__wrapped__())
    workspace.tracker.sync(workspace.records)
    assert (workspace.tracker.absent(workspace.records), workspace.notices.heard) == ([], [])


def test_curves_appear_during_training_and_once_after_an_interruption(workspace):
    record = fresh(workspace.records[0])
    curves = pd.DataFrame([{"seed": 0, "fold": "holdout", **epoch} for epoch in EPOCHS])
    curves.to_parquet(record.folder / "curves.parquet")
    tracker = workspace.tracker

    def live():
        return [
            run for run in workspace.runs("protocol") if "curves/train_loss" in run.data.metrics
        ]

    def train():
        with tracker.watch(head_of(record)) as on_epoch:
            on_epoch(0, "holdout", EPOCHS[0])
            assert eventually(live)[0].info.status == "RUNNING"
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train()
    assert live()[0].info.status == "KILLED"
    with tracker.watch(head_of(record)) as on_epoch:
        for epoch in EPOCHS[:2]:
            on_epoch(0, "holdout", epoch)
    tracker.sync([record])
    (run,) = live()
    assert run.info.status == "FINISHED"
    assert workspace.history(run, "curves/train_loss") == [(1, 1), (2, 1 / 2), (3, 1 / 3)]
    assert workspace.notices.heard == []


def test_a_failure_stays_in_the_history_with_its_message(workspace):
    record = edited(fresh(workspace.records[0]), lambda run: run.update(dvc_experiment="brave-owl"))
    tracker = workspace.tracker
    with pytest.raises(ValueError, match="secret"), tracker.watch(head_of(record)):
        raise ValueError("lost db://me:secret@host/x")
    tracker.sync([record])
    runs = {
        run.info.status: run.data.tags
        for run in workspace.runs("protocol")
        if run.data.tags.get("dvc.experiment") == "brave-owl"
    }
    assert runs.keys() == {"FAILED", "FINISHED"}
    assert runs["FAILED"]["error"] == "ValueError: lost db://host/x"
    assert workspace.run("brave-owl: drawn (synthetic): new").info.status == "FINISHED"


@pytest.mark.parametrize("writes", [1, 4, 8, 11, 15, 19])
def test_a_sync_cut_short_is_completed_without_duplicates(workspace, monkeypatch, writes):
    record, log, left = fresh(workspace.records[1]), Client.log, iter(range(writes - 1))

    def log_until_killed(*arguments, **options):
        log(*arguments, **options)
        if next(left, None) is None:
            raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(Client, "log", log_until_killed)
        with pytest.raises(SystemExit):
            workspace.tracker.sync([record])
    workspace.tracker.sync([record])
    assert workspace.tracker.absent([record]) == workspace.tracker.mismatches([record]) == []
    runs = [run for run in workspace.runs() if run.data.tags["facefold.family"] == "new"]
    assert [run.info.status for run in runs] == ["FINISHED"] * (1 + 1 + 4)
    for run in runs:
        assert len(workspace.history(run, "trials/value")) in (0, 4)
        assert len(workspace.history(run, "accuracy")) <= 1
    assert workspace.notices.heard == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda run: run["metrics"].update(accuracy=0.99), "accuracy is 0.99 in the record"),
        (lambda run: run["metrics"]["folds"]["P03"].update(n=1), "n of fold P03"),
        (lambda run: run["metrics"].pop("accuracy"), "no longer has the metrics"),
        (lambda run: run["files"].update({"predictions.parquet": "0"}), "predictions.parquet"),
        (lambda run: run.update(tells="anything"), "run.json"),
    ],
)
def test_an_edited_record_is_named_and_never_overwrites_its_run(workspace, change, named):
    workspace.tracker.sync(workspace.records)
    before = [run.to_dictionary() for run in workspace.runs()]
    record = edited(workspace.records[1], change)
    workspace.tracker.sync([record])
    assert [run.to_dictionary() for run in workspace.runs()] == before
    assert named in workspace.tracker.mismatches([record])[0]


def test_a_metric_edited_in_mlflow_is_named(workspace):
    (parent,) = workspace.runs("experiment")
    workspace.client.log_metric(parent.info.run_id, "loso.accuracy", 0.99, step=1)
    (sentence,) = workspace.tracker.mismatches(workspace.records)
    assert "loso.accuracy" in sentence
    assert sentence.endswith("but 0.99 in MLflow.")


def test_other_predictions_for_the_same_key_are_a_new_run(workspace):
    mine = workspace.records[0]
    path = mine.folder / "predictions.parquet"
    pd.read_parquet(path).assign(temperature=2.0).to_parquet(path)

    def on_other_hardware(run):
        run["files"][path.name] = file_digest(path)
        run.update(started="2031-01-01T00:00:00+00:00", seconds=1.0)
        run["metrics"]["accuracy"] = 0.125

    theirs = edited(mine, on_other_hardware)
    assert workspace.tracker.absent([mine, theirs]) == [theirs]
    workspace.tracker.sync([theirs])
    rows = [run.data.metrics["holdout.accuracy"] for run in workspace.runs("experiment")]
    assert rows == [round(mine.metrics["accuracy"], 4), 0.125]
    assert workspace.tracker.mismatches([mine, theirs]) == []


@pytest.mark.parametrize("level", ["experiment", "protocol"])
def test_runs_deleted_in_mlflow_come_back(workspace, level):
    for run in workspace.runs(level):
        workspace.client.delete_run(run.info.run_id)
    workspace.tracker.sync(workspace.records)
    (parent,) = workspace.runs("experiment")
    parents = [run.data.tags["mlflow.parentRunId"] for run in workspace.runs("protocol")]
    assert parents == [parent.info.run_id] * 2
    assert workspace.tracker.mismatches(workspace.records) == []


def test_a_damaged_record_does_not_keep_out_the_others(workspace):
    damaged, sound = map(fresh, workspace.records)
    sound = edited(sound, lambda run: run.update(key="sound"))
    (damaged.folder / "trials.parquet").unlink()
    workspace.tracker.sync([damaged, sound])
    assert workspace.tracker.absent([damaged, sound]) == [damaged]
    assert "trials.parquet" in workspace.notices.heard[0]


def test_checking_changes_and_creates_nothing(workspace):
    records = workspace.records
    for lacking in ([], records):
        before = snapshot(workspace.root)
        assert workspace.tracker.mismatches(records) == []
        assert workspace.tracker.absent(records) == lacking
        assert snapshot(workspace.root) == before
        (workspace.root / "mlflow.db").unlink(missing_ok=True)


def test_one_report_is_kept_for_a_set_of_records(workspace):
    for text in ("first", "second", "second"):
        workspace.tracker.log_report(workspace.records, lambda remote, t=text: f"{t} {remote}")
    assert (folder_of(workspace.run("report")) / "report.html").read_text() == "second False"
    workspace.tracker.log_report(workspace.records[:1], str)
    assert len(workspace.runs("report")) == 2


def test_a_report_is_rendered_as_remote_when_only_its_files_leave(
    workspace, monkeypatch, closed_port
):
    workspace.client.create_experiment("team", f"http://127.0.0.1:{closed_port}/files")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    asked = []
    workspace.tracker.log_report(workspace.records, lambda remote: asked.append(remote) or "")
    assert asked == [True]


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_an_unreachable_store_costs_one_notice_without_secrets(
    workspace, monkeypatch, closed_port, capfd, scheme
):
    record, address = fresh(workspace.records[0]), f"127.0.0.1:{closed_port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://ann:hunter2@{address}")
    tracker = workspace.tracker
    with tracker.watch(head_of(record)) as on_epoch:
        on_epoch(0, "holdout", EPOCHS[0])
    tracker.sync([record])
    tracker.log_report([record], str)
    assert tracker.absent([record]) == [record]
    (notice,) = workspace.notices.heard
    assert f"{scheme}://{address}" in notice
    assert "hunter2" not in notice + "".join(capfd.readouterr())


def test_a_caller_who_shows_no_progress_still_hears_of_a_failure(
    workspace, monkeypatch, closed_port, caplog
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed_port}")
    Tracker(workspace.root).sync(workspace.records)
    assert "cannot be used" in caplog.text


def test_serving_names_a_busy_port_and_defers_to_a_server(workspace, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port, urls = busy.getsockname()[1], []
        with pytest.raises(UserError, match=f"port {port}"):
            workspace.tracker.serve(port, urls.append)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@127.0.0.1:{port}")
        workspace.tracker.serve(port, urls.append)
    assert urls == [f"http://127.0.0.1:{port}"]
