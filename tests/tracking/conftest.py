import contextlib
import shutil
import tarfile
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
        """In the order of their protocols' names."""
        return list(map(Record, record_folders(self.root / "evaluations")))

    def runs(self, level=None):
        """Oldest first."""
        experiment = self.client.get_experiment_by_name("facefold").experiment_id
        query = f"tags.`facefold.level` = '{level}'" if level else ""
        return self.client.search_runs([experiment], query, order_by=["start_time ASC"])

    def run(self, name):
        """By its whole name, or that of its protocol, fold or level."""
        (run,) = [
            run
            for run in self.runs()
            if name in (run.info.run_name, run.data.tags.get("facefold.name"))
            or name == run.data.tags["facefold.level"]
        ]
        return run

    def history(self, run, key):
        points = self.client.get_metric_history(run.info.run_id, key)
        return sorted((point.step, point.value) for point in points)


@contextlib.contextmanager
def inside(root, cache=None):
    with pytest.MonkeyPatch.context() as patch:
        if cache:  # Or each test would draw its plots again.
            patch.setenv("FACEFOLD_CACHE", str(cache))
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "DVC_EXP_NAME", "DVC_ROOT"):
            patch.delenv(name, raising=False)
        patch.chdir(root)
        yield


@pytest.fixture(scope="session")
def evaluated(tmp_path_factory):
    """A workspace after one evaluation, with awkward names and one unreadable image."""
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


@pytest.fixture(scope="module")
def shared(evaluated, tmp_path_factory):
    """One copy for all tests of a module."""
    root = shutil.copytree(evaluated, tmp_path_factory.mktemp("shared") / "workspace")
    with inside(root, evaluated / ".facefold"):
        yield Workspace(root)


@pytest.fixture
def released(tmp_path):
    """What facefold 0.1.0 wrote elsewhere: hog-svm under kfold and loso, exported as `old`."""
    root = tmp_path / "released 100% é"
    with tarfile.open(Path(__file__).with_name("release-0.1.0.tar.xz")) as archive:
        archive.extractall(root, filter="data")
    with inside(root):
        yield Workspace(root)


@pytest.fixture
def workspace(evaluated, monkeypatch):
    """A fresh copy, and so a workspace that has moved.

    Each lies at one path, as MLflow checks a schema and compiles its queries once for each.
    """
    monkeypatch.setenv("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")  # Keeps no old file open.
    root = evaluated.with_name("moved 100% é")
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(evaluated, root, ignore=shutil.ignore_patterns(".facefold"))
    with inside(root, evaluated / ".facefold"):
        yield Workspace(root)
