"""The preprocessing that every method starts with."""

import cv2
import numpy as np


def spread(available: int, count: int) -> np.ndarray:
    """`count` frame numbers, each from the middle of an equal stretch of the clip."""
    return ((np.arange(count) + 0.5) * available / count).astype(int)


def resize(picture: np.ndarray, size: int) -> np.ndarray:
    if picture.shape[:2] == (size, size):
        return picture
    shrinks = size < max(picture.shape[:2])
    return cv2.resize(
        picture, (size, size), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


def preprocess(crop: np.ndarray, size: int, grey: bool, equalise: bool) -> np.ndarray:
    """A crop (H, W) or (H, W, 1 or 3) as uint8 (size, size, 1 if grey else 3)."""
    picture = crop[..., 0] if crop.shape[2:] == (1,) else crop
    if grey and picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    picture = resize(picture, size)
    if equalise and picture.ndim == 2:
        picture = cv2.equalizeHist(picture)
    elif equalise:  # Equalising each channel by itself would shift the hues.
        planes = cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb)
        planes[..., 0] = cv2.equalizeHist(planes[..., 0])
        picture = cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)
    if picture.ndim == 2:
        return np.repeat(picture[..., None], 1 if grey else 3, axis=2)
    return picture
