import os
from pathlib import Path

import pytest

from facefold.faces import load_detector


@pytest.fixture(scope="session")
def viola_jones():
    return load_detector("viola-jones")


@pytest.fixture(scope="session")
def yunet():
    if "FACEFOLD_YUNET" not in os.environ:
        pytest.skip("set FACEFOLD_YUNET to YuNet's weights")
    return load_detector("yunet", Path(os.environ["FACEFOLD_YUNET"]))


@pytest.fixture(scope="session")
def dlib():
    pytest.importorskip("dlib")
    if "FACEFOLD_LANDMARKS" not in os.environ:
        pytest.skip("set FACEFOLD_LANDMARKS to dlib's 68-landmark model")
    return load_detector("dlib", Path(os.environ["FACEFOLD_LANDMARKS"]))
