import gc
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from facefold.datasets.demo import generate
from facefold.datasets.demo.people import invent_person
from facefold.datasets.demo.portrait import Shot, draw
from facefold.faces.weights import FILE_NAME

SLOW = (
    *("tests/workspace/test_pipeline.py", "tests/workspace/test_fit_once.py", "tests/release/"),
    *("tests/test_examples.py", "tests/tracking/", "tests/evaluation/", "tests/models/"),
)


def pytest_configure():
    os.environ["OMP_NUM_THREADS"] = "1"  # Before torch is imported, or it crowds the other workers.
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["HF_HUB_CACHE"] = str(Path(__file__).with_name("no-cache"))  # Nor any model at hand.
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # Some tests import MLflow themselves.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    gc.set_threshold(20_000)  # The libraries' objects are many, and never garbage.


def pytest_collection_modifyitems(items):
    """Slow files first, or one worker would end with them while the other waits."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from facefold.networks.gpus import chosen_gpus

        if not chosen_gpus():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def real_data():
    """A folder of real data sets, whose terms keep them out of the repository."""
    if "FACEFOLD_DATA" not in os.environ:
        pytest.skip("set FACEFOLD_DATA to a folder of real data sets")
    return Path(os.environ["FACEFOLD_DATA"]).absolute()


@pytest.fixture(scope="session", autouse=True)
def _own_surroundings(tmp_path_factory):
    """No test may write to a developer's MLflow server or cache, or find YuNet there."""
    weights = tmp_path_factory.mktemp("weights")
    (weights / FILE_NAME).with_suffix(".refused").touch()  # The default is then Viola-Jones.
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "FACEFOLD_CACHE", "DVC_ROOT"):
            patch.delenv(name, raising=False)
        for name in ("FACEFOLD_SCHEDULER", "OPTUNA_STORAGE", "FACEFOLD_DEVICE"):
            patch.delenv(name, raising=False)
        for name in ("MLFLOW_EXPERIMENT_NAME", "MLFLOW_REGISTRY_URI"):
            patch.delenv(name, raising=False)
        patch.setenv("FACEFOLD_WEIGHTS", str(weights))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def scene():
    """A 400 x 200 image of drawn people, each (person, x, y, size), centred on (x, y)."""
    portraits = {}

    def compose(*people, degrees=0, wall=200):
        pixels = np.full((200, 400, 3), wall, np.uint8)
        for number, x, y, size in people:
            key, border = (number, size, degrees), size // 4
            if key not in portraits:
                person = invent_person(number, np.random.default_rng([0, number]))
                shot = Shot(roll=np.radians(degrees))
                portraits[key] = draw(person, person.resting, shot, size, border)
            reach = size // 2 + border
            pixels[y - reach : y + reach, x - reach : x + reach] = portraits[key]
        return pixels

    return compose


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """35 face crops: five people, seven expressions. Tests that change files copy it first."""
    folder = tmp_path_factory.mktemp("data") / "drawn"
    generate(folder, people=5, takes=1, size=48)
    return folder


@pytest.fixture(scope="session")
def _desk(tmp_path_factory):
    return tmp_path_factory.mktemp("desk")


@pytest.fixture
def desk(_desk, monkeypatch):
    """A working directory that tests share, so that its cache and database are made once."""
    monkeypatch.chdir(_desk)
    return _desk
