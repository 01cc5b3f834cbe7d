"""What can be measured of an image without looking at its expression."""

from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefold.datasets.originals import sharpness
from facefold.datasets.store import Dataset
from facefold.features.pixels import preprocess

_SAME_FORMAT = {".jpeg": ".jpg", ".jfif": ".jpg", ".tiff": ".tif"}
_OCTAVES = 4
# The least AUC that counts, as enough samples make an expression's own traces significant: teeth
# enlarge a file, and raised brows move the hair. In a clip's bit rate, motion shows plainly.
_UNMOVED, _MOVED, _BIT_RATE = 0.6, 0.8, 0.95


class Cue(NamedTuple):
    name: str
    # Each is (n, a few) and is tried alone, as values that tell nothing would drown the others.
    views: list[np.ndarray]
    least_auc: float


def measure_cues(data: Dataset, rows: np.ndarray) -> list[Cue]:
    originals = data.originals[rows]
    size = np.log(np.column_stack([originals["width"], originals["height"]]))
    log_bytes = np.log(originals["bytes"])
    middle = data.faces.shape[1] // 2
    measured = [_measure_crop(data.faces[row, middle]) for row in rows]
    detail, light, tint = map(np.array, zip(*measured, strict=True))
    cues = [
        Cue("file format", [_formats(data.manifest["source"].iloc[rows])], _UNMOVED),
        Cue("resolution", [size, size[:, 0] - size[:, 1]], _UNMOVED),
        Cue("file size", [log_bytes, log_bytes - size.sum(1)], _BIT_RATE if data.clips else _MOVED),
        Cue("sharpness", [detail, *detail.T, originals["sharpness"]], _MOVED),
        Cue("brightness", [light, *light.T], _MOVED),
        Cue("colour", [tint, tint[:, -1]], _MOVED),
        Cue("border", _border_views(originals["border"].astype(float)), _MOVED),
    ]
    return [cue._replace(views=[v.reshape(len(rows), -1) for v in cue.views]) for cue in cues]


def _formats(sources: pd.Series) -> np.ndarray:
    suffixes = sources.map(lambda source: PurePosixPath(source).suffix.lower())
    return pd.get_dummies(suffixes.replace(_SAME_FORMAT)).to_numpy(float)


def _measure_crop(crop: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sharpness, light and tint above the mouth, which expressions change most."""
    upper = slice(len(crop) * 5 // 8)
    detail = sharpness(preprocess(crop, len(crop), True, False)[upper, :, 0], _OCTAVES)

    small = preprocess(crop, 32, False, False)[:20].reshape(-1, 3).astype(float)
    grey = small.mean(1)
    dark, median, bright = np.percentile(grey, [5, 50, 95])
    light = np.array([median, bright, bright - dark])
    red, _, blue = (small - grey[:, None]).mean(0) / (grey.mean() + 1)
    return detail, light, np.array([red, blue, np.ptp(small, axis=1).mean() / (grey.mean() + 1)])


def _border_views(border: np.ndarray) -> list[np.ndarray]:
    """(n, top bottom left right, cells, RGB). The middle of the bottom is left out: it is chin."""
    top, bottom, left, right = border.transpose(1, 0, 2, 3)
    corners = [top[:, 0], top[:, -1], bottom[:, 0], bottom[:, -1]]
    sides = [side.mean(1) for side in (top, left, right)]
    ring = np.concatenate([left[:, ::-1], top, right], axis=1)
    texture = np.log(np.median(np.abs(np.diff(ring, axis=1)), axis=1).mean(1) + 1)
    return [np.median(ring, axis=1), np.hstack(corners), *corners, *sides, texture]
