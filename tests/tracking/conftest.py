import contextlib
import shutil
from pathlib import Path

import pytest

import facefold
from facefold.datasets import demo
from facefold.progress import Progress
from facefold.records.record import Record, record_folders
from facefold.tracking import Tracker


class Notices(Progress):
    def __init__(self):
        self.heard = []

    def notice(self, message):
        self.heard.append(message)


class Workspace:
    def __init__(self, root):
        self.root, self.notices = root, Notices()

    @property
    def tracker(self):
        return Tracker(self.root, self.notices)

    @property
    def client(self):
        from mlflow import MlflowClient
        from sqlalchemy import URL

        return MlflowClient(str(URL.create("sqlite", database=str(self.root / "mlflow.db"))))

    @property
    def records(self):
        """Those of holdout and loso."""
        return list(map(Record, record_folders(self.root / "evaluations")))

    def runs(self, level=None):
        """Oldest first."""
        experiment = self.client.get_experiment_by_name("facefold").experiment_id
        query = f"tags.`facefold.level` = '{level}'" if level else ""
        return self.client.search_runs([experiment], query, order_by=["start_time ASC"])

    def run(self, name):
        (run,) = [run for run in self.runs() if run.info.run_name == name]
        return run

    def history(self, run, key):
        points = self.client.get_metric_history(run.info.run_id, key)
        return sorted((point.step, point.value) for point in points)


@contextlib.contextmanager
def inside(root):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "DVC_EXP_NAME", "DVC_ROOT"):
            patch.delenv(name, raising=False)
        patch.chdir(root)
        yield


@pytest.fixture(scope="session")
def evaluated(tmp_path_factory):
    """A workspace after one evaluation, with awkward names and one unreadable picture."""
    root = tmp_path_factory.mktemp("evaluated")
    with inside(root):
        demo.generate(Path("drawn"), people=4, takes=2, size=48)
        table = Path("drawn/labels.csv")
        text = table.read_text().replace(",P01", ",O'Neil/李@1")
        table.write_text(text.replace(",fear,", ",a+b@c,").replace(",anger,", ",a@b+c,"))
        Path("drawn/P02/neutral-1.png").write_bytes(b"")
        options = {"set": {"input.size": 32}, "cropped": True, "threads": 1}
        facefold.evaluate("drawn", "hog-svm", ["holdout", "loso"], **options)
    return root


@pytest.fixture
def workspace(evaluated, tmp_path):
    """A copy, and so a workspace that has moved."""
    root = shutil.copytree(evaluated, tmp_path / "moved 100% é")
    with inside(root):
        yield Workspace(root)
