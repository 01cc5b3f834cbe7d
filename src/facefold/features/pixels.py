"""The preprocessing that every method starts with."""

import cv2
import numpy as np


def spread(available: int, count: int) -> np.ndarray:
    """`count` frame numbers, each from the middle of an equal stretch of the clip."""
    return ((np.arange(count) + 0.5) * available / count).astype(int)


def resize(image: np.ndarray, size: int) -> np.ndarray:
    if image.shape[:2] == (size, size):
        return image
    shrinks = size < max(image.shape[:2])
    return cv2.resize(
        image, (size, size), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


def preprocess(crop: np.ndarray, size: int, grey: bool, equalise: bool) -> np.ndarray:
    """A crop (H, W) or (H, W, 1 or 3) as uint8 (size, size, 1 if grey else 3)."""
    image = crop[..., 0] if crop.shape[2:] == (1,) else crop
    if grey and image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    image = resize(image, size)
    if equalise and image.ndim == 2:
        image = cv2.equalizeHist(image)
    elif equalise:  # Equalising each channel by itself would shift the hues.
        planes = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
        planes[..., 0] = cv2.equalizeHist(planes[..., 0])
        image = cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)
    if image.ndim == 2:
        return np.repeat(image[..., None], 1 if grey else 3, axis=2)
    return image
