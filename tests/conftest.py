import os
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("FACEFOLD_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """A folder of real data sets, whose terms keep them out of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("set FACEFOLD_DATA to a folder of real data sets")
    return REAL_DATA
