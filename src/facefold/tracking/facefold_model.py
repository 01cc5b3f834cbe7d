"""Loads a registered model. A copy of this file goes into each, beside facefold's code."""

import sys
from pathlib import Path
from typing import Any


def _load_pyfunc(path: str) -> Any:
    # Last on the path: the copy lacks the shipped weights, so it must not hide an installed one.
    sys.path.append(str(Path(__file__).with_name("facefold.zip")))
    from facefold.inference.pyfunc import BundleModel

    return BundleModel(path)
