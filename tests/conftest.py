import os
import sys
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("FACEFOLD_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """A folder of real data sets, whose terms keep them out of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("set FACEFOLD_DATA to a folder of real data sets")
    return REAL_DATA


@pytest.fixture(scope="session", autouse=True)
def _own_surroundings():
    """No test may write to a developer's MLflow server or cache, nor crowd the other workers."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "FACEFOLD_CACHE", "DVC_ROOT"):
            patch.delenv(name, raising=False)
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield
