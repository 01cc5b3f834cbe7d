"""Samples whose pixels have no file of their own: they lie in an array or in a table."""

from typing import Any, Protocol

import numpy as np
from PIL import Image

from facefold.media import Frame, to_pixels

_RATE = 30  # Frames a second, as for a folder of frames.


class Held(Protocol):
    """A row gives uint8 (H, W), (H, W, C) or (T, H, W, C). A mask gives those rows, as `Held`."""

    def __getitem__(self, rows: Any, /) -> Any: ...


def held_frames(sample: np.ndarray, count: int) -> list[Frame]:
    """As `read_frames`: evenly spread from the first to the last, or the middle one."""
    if sample.ndim < 4:
        return [Frame(0, 0.0, _opaque(sample))] * count
    shares = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    indices = np.floor(shares * (len(sample) - 1) + 0.5).astype(int).tolist()
    return [Frame(index, index / _RATE, _opaque(sample[index])) for index in indices]


def _opaque(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        return to_pixels(Image.fromarray(pixels))
    is_grey = pixels.ndim == 3 and pixels.shape[2] == 1
    return np.ascontiguousarray(pixels[..., 0] if is_grey else pixels)
