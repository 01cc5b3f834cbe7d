"""MLflow's client in a process of its own. The tests' process has MLflow, and so would use none."""

import subprocess
import sys

PROGRAM = """
import os, sys, psutil
from pathlib import Path
from facefold.records.record import Record, record_folders
from facefold.tracking import Tracker, worker
tracker, records = Tracker(Path()), list(map(Record, record_folders(Path("evaluations"))))
tracker.prepare()
tracker.sync(records)
assert tracker.absent(records) == [] and "mlflow" not in sys.modules
try:
    worker.run(int, "x")
except worker.CallError as error:
    print(tracker._store.failure(error))
(child,) = psutil.Process().children()
assert worker.run(os.getpid) == child.pid
if os.fork() == 0:
    print(worker.run(os.getpid) == os.getpid(), flush=True)
    os._exit(0)
os.wait()
child.kill()
try:
    worker.run(os.getpid)
except (OSError, EOFError):
    print(worker.run(os.getpid) == os.getpid())
"""


def test_it_logs_everything_passes_on_errors_and_is_done_without_when_it_dies(workspace):
    (workspace.root / "mlflow.db").unlink()
    (workspace.root / "mlflow.py").write_text("raise SystemExit")  # A user's script.
    command = [sys.executable, "-P", "-u", "-c", PROGRAM]
    error, *answers = subprocess.check_output(command, text=True).splitlines()
    assert "(ValueError: invalid literal" in error
    assert answers == ["True", "True"]
    assert [run.info.status for run in workspace.runs()] == ["FINISHED"] * (1 + 2 + 4)
    default = workspace.client.get_experiment("0")
    assert default.artifact_location == (workspace.root / "mlartifacts/0").as_uri()
