"""Descriptors that need no network, by name. A new one is a function and a line here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from facefold.features import hog, lbp


@dataclass(frozen=True)
class Descriptor:
    # uint8 images (N, S, S), or (N, S, S, 3) unless `grey`, and `input.radius`, to float32 (N, D).
    compute: Callable[[np.ndarray, int], np.ndarray]
    multiple: int = 1  # The images' side is rounded down to a multiple of this.
    grey: bool = True
    has_radius: bool = False
    block: int | None = None  # The values of each block, if they form a square grid over the face.


def _pixels(images: np.ndarray, radius: int) -> np.ndarray:
    return images.reshape(len(images), -1) / np.float32(255)


DESCRIPTORS = {
    "hog": Descriptor(
        lambda images, radius: hog.hog(images), 16, block=hog.BLOCK**2 * hog.ORIENTATIONS
    ),
    "lbp": Descriptor(lbp.lbp, lbp.BLOCK, has_radius=True, block=lbp.BINS),
    "pixels": Descriptor(_pixels, grey=False),
}
