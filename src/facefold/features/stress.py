"""Changes to a face crop that a deployed model meets, for measuring how accuracy holds up."""

from collections.abc import Callable

import cv2
import numpy as np


def _dim(crop: np.ndarray) -> np.ndarray:
    """A darker exposure: the same monotonic curve at every pixel."""
    return cv2.LUT(crop, np.round(160 * (np.arange(256) / 255) ** 1.6).astype(np.uint8))


def _side_light(crop: np.ndarray) -> np.ndarray:
    """Light from one side, falling to a quarter across the face."""
    return (crop * np.linspace(1, 0.25, crop.shape[1], dtype=np.float32)[:, None]).astype(np.uint8)


def _blur(crop: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(crop, (0, 0), 0.02 * len(crop))


def _rotation(crop: np.ndarray) -> np.ndarray:
    size = len(crop)
    turn = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, 15, 1)
    return cv2.warpAffine(crop, turn, (size, size), borderMode=cv2.BORDER_REPLICATE)


def _occlusion(crop: np.ndarray) -> np.ndarray:
    """A grey cover over the mouth and chin."""
    covered = crop.copy()
    covered[round(0.65 * len(crop)) :] = 128
    return covered


CONDITIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "dim": _dim,
    "side light": _side_light,
    "blur": _blur,
    "rotation": _rotation,
    "occlusion": _occlusion,
}


def stressed(faces: np.ndarray, condition: str) -> np.ndarray:
    """uint8 faces (N, T, S, S, C) under one of `CONDITIONS`."""
    crops = faces.reshape(-1, *faces.shape[2:])
    return np.stack([CONDITIONS[condition](crop) for crop in crops]).reshape(faces.shape)
