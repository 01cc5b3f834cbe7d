"""A bundle as an MLflow model. Stored models import this module by name, and hold no pickle."""

from base64 import b64decode
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from facefold.errors import UserError
from facefold.inference.predictor import Moment, Predictor
from facefold.inference.rows import columns, rows_of
from facefold.media import decode_image, is_clip

_PREDICTORS = 8  # One for each recent choice of params.


class BundleModel:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._predictor = lru_cache(_PREDICTORS)(self._new_predictor)

    def _new_predictor(self, cropped: bool, centre_on: str | None) -> Predictor:
        return Predictor(self._folder, cropped=cropped, centre_on=centre_on)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Paths, images, or a table whose first column holds them, to `predict`'s table."""
        params = params or {}
        predictor = self._predictor(bool(params.get("cropped")), params.get("centre_on") or None)
        if isinstance(model_input, pd.DataFrame):
            model_input = model_input.iloc[:, 0]
        rows = []
        for place, item in enumerate([model_input] if _is_one(model_input) else model_input):
            item = _decoded(item)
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
        is_numeric = value.dtype.kind in "uif"
        return value.ndim == 0 or (is_numeric and value.shape[2:] in ((), (1,), (3,)))
    return isinstance(value, str | Path | Image.Image)


def _decoded(item: Any) -> Any:
    """A path or an image, from the forms in which JSON brings them to `mlflow models serve`."""
    if isinstance(item, list):
        item = np.array(item)
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item.item()
    if isinstance(item, np.ndarray) and item.dtype.kind == "i":
        as_bytes = item.astype(np.uint8)
        return as_bytes if np.array_equal(as_bytes, item) else item
    if isinstance(item, str) and item.startswith("data:") and ";base64," in item:
        try:
            return decode_image(b64decode(item.partition(",")[2]))
        except ValueError:
            raise UserError("A `data:` address holds no valid base64; encode it again.") from None
    return item


def _load_pyfunc(path: str) -> BundleModel:
    return BundleModel(path)
