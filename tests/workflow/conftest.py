import pytest

from facefold.datasets.demo import generate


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
