"""Histograms of uniform local binary patterns: 8 neighbours, 59 bins, 16x16 blocks.

The codes are scikit-image's `nri_uniform`, computed for a whole batch.
"""

from functools import cache

import numpy as np

from facefold.features.hog import cell_numbers

POINTS = 8
BINS = 59
BLOCK = 16


def lbp(images: np.ndarray, radius: int = 1) -> np.ndarray:
    """uint8 (N, S, S), S a multiple of 16, to float32 (N, (S/16)^2 * 59).

    Each block's histogram sums to 1. Scaling the whole vector to 1 instead makes the values so
    small that no C of the usual grid can separate them.
    """
    count, size, _ = images.shape
    slots = cell_numbers(count, size, BLOCK) * BINS + lbp_codes(images, radius)
    counts = np.bincount(slots.ravel(), minlength=count * (size // BLOCK) ** 2 * BINS)
    return (counts.astype(np.float32) / BLOCK**2).reshape(count, -1)


def lbp_codes(images: np.ndarray, radius: int) -> np.ndarray:
    """Each pixel's pattern number, 0 to 58. Pixels beyond the border count as black."""
    size = images.shape[1]
    padded = np.pad(images, ((0, 0), (radius, radius), (radius, radius)))
    patterns = np.zeros(images.shape, np.uint8)
    for point in range(POINTS):
        angle = 2 * np.pi * point / POINTS
        down, across = np.round([-radius * np.sin(angle), radius * np.cos(angle)], 5)
        neighbours = _shift(_shift(padded, across, 2, size, radius), down, 1, size, radius)
        patterns |= (neighbours >= images).view(np.uint8) << point
    return _pattern_numbers().take(patterns)


def _shift(pixels: np.ndarray, offset: float, axis: int, size: int, margin: int) -> np.ndarray:
    """Linear interpolation along one axis, rounded as scikit-image rounds so that ties agree."""
    start = margin + int(np.floor(offset))
    before = (slice(None),) * axis
    low = pixels[(*before, slice(start, start + size))]
    if offset == int(offset):
        return low
    high = pixels[(*before, slice(start + 1, start + 1 + size))]
    positions = np.arange(size) + offset
    weight = (positions - np.floor(positions)).reshape((size, 1) if axis == 1 else size)
    return (1 - weight) * low + weight * high


@cache
def _pattern_numbers() -> np.ndarray:
    """Patterns that are one run of ones get a number each; all others share the last."""
    numbers = np.full(2**POINTS, BINS - 1, np.uint8)
    numbers[0], numbers[-1] = 0, BINS - 2
    for ones in range(1, POINTS):
        for start in range(POINTS):
            pattern = sum(1 << (start + step) % POINTS for step in range(ones))
            numbers[pattern] = 1 + (ones - 1) * POINTS + (POINTS - start) % POINTS
    return numbers
