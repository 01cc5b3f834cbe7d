"""A bundle as an MLflow model. MLflow imports this module by name, so nothing is pickled."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from facefold.inference.predictor import Moment, Predictor
from facefold.inference.rows import columns, rows_of
from facefold.media import is_clip


class BundleModel:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._predictors: dict[bool, Predictor] = {}

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Paths, uint8 pictures, or a table whose first column holds them, to `predict`'s table."""
        cropped = bool((params or {}).get("cropped"))
        if cropped not in self._predictors:
            self._predictors[cropped] = Predictor(self._folder, cropped=cropped)
        predictor = self._predictors[cropped]
        if isinstance(model_input, pd.DataFrame):
            model_input = model_input.iloc[:, 0]
        rows = []
        for place, item in enumerate([model_input] if _is_one(model_input) else model_input):
            named = isinstance(item, str | Path)
            if named and is_clip(Path(item)):
                moments = predictor.frames(item)
            else:
                moments = iter([Moment(0, 0.0, predictor(item), np.empty(0))])
            for moment in moments:
                rows += rows_of(predictor, str(item if named else place), moment)
        return pd.DataFrame(rows, columns=list(columns(predictor.labels)))


def _is_one(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype == np.uint8 and value.shape[2:] in ((), (1,), (3,))
    return isinstance(value, str | Path | Image.Image)


def _load_pyfunc(path: str) -> BundleModel:
    return BundleModel(path)
