import numpy as np
import pandas as pd
import pytest
from PIL import Image

from facefold.datasets.demo import generate


@pytest.fixture(scope="session")
def sitters(tmp_path_factory):
    """112 drawn crops, as uint8 (N, 64, 64, 3), and their table: 8 people, 7 classes, 2 takes."""
    generate(folder := tmp_path_factory.mktemp("data") / "sitters", people=8, takes=2, size=64)
    table = pd.read_csv(folder / "labels.csv")
    table["path"] = [str(folder / path) for path in table["path"]]
    return np.array([Image.open(path).convert("RGB") for path in table["path"]]), table
