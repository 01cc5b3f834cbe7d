"""What cropping throws away and the audit needs: each image's size, bytes, sharpness and border."""

import cv2
import numpy as np

from facefold.datasets.dataset import RawData
from facefold.faces.region import to_grey
from facefold.media import Frame

GRID = 16  # The border is the outer cells of a grid of this many by this many.
ORIGINAL = np.dtype(
    [
        ("width", "i4"),
        ("height", "i4"),
        ("bytes", "f4"),  # A frame. NaN unless the sample is one whole file.
        ("sharpness", "f4", (2,)),  # NaN for an image so small that its crop keeps all detail.
        ("border", "u1", (4, GRID, 3)),  # RGB along the top, bottom, left and right.
    ]
)
_PATCH = 96
_POINTS = 8  # A cell's colour is the mean of at least this many by this many, if it has them.


def describe_original(raw: RawData, row: int, frames: list[Frame]) -> np.ndarray:
    """One `ORIGINAL`, from the middle one of a sample's frames."""
    pixels = frames[len(frames) // 2].pixels
    height, width = pixels.shape[:2]
    step = max(1, min(height, width) // (GRID * _POINTS))
    cells = cv2.resize(pixels[::step, ::step], (GRID, GRID), interpolation=cv2.INTER_AREA)
    cells = cells.reshape(GRID, GRID, -1)
    original = np.zeros((), ORIGINAL)
    original["width"], original["height"] = width, height
    original["bytes"] = raw.file_size(row) / (frames[-1].index + 1)
    original["sharpness"] = np.nan
    if min(height, width) >= _PATCH:
        top, left = (height - _PATCH) // 3, (width - _PATCH) // 2  # In a portrait, the eyes.
        patch = np.ascontiguousarray(pixels[top : top + _PATCH, left : left + _PATCH])
        original["sharpness"] = sharpness(to_grey(patch), 3)
    original["border"] = cells[0], cells[-1], cells[:, 0], cells[:, -1]
    return original


def sharpness(grey: np.ndarray, octaves: int) -> np.ndarray:
    """Each octave of detail against the next: blur and noise change that, and contrast does not."""
    level: np.ndarray = grey.astype(np.float32)
    detail = []
    for _ in range(octaves):
        smaller = cv2.pyrDown(level)
        detail.append(np.abs(level - cv2.pyrUp(smaller, dstsize=level.shape[::-1])).mean())
        level = smaller
    return np.diff(np.log(np.array(detail) + 0.01))
