"""Histograms of oriented gradients: 9 orientations, 8x8 cells, 2x2 blocks, L2-Hys.

The values are scikit-image's, computed for a whole batch from look-up tables.
"""

from functools import cache

import numpy as np

ORIENTATIONS = 9
CELL = 8
BLOCK = 2
_SPAN = 511  # A difference of two bytes lies in -255..255.


def hog(images: np.ndarray) -> np.ndarray:
    """uint8 (N, S, S), S a multiple of 8, to float32 (N, (S/8 - 1)^2 * 36)."""
    count, size, _ = images.shape
    side = size // CELL
    pixels = images.astype(np.int32)
    gradient = np.full(pixels.shape, 255 * _SPAN + 255, np.int32)
    gradient[:, 1:-1] += (pixels[:, 2:] - pixels[:, :-2]) * _SPAN
    gradient[:, :, 1:-1] += pixels[:, :, 2:] - pixels[:, :, :-2]

    magnitudes, orientations = _tables()
    slots = cell_numbers(count, size, CELL) * ORIENTATIONS + orientations.take(gradient)
    sums = np.bincount(
        slots.ravel(), magnitudes.take(gradient).ravel(), count * side * side * ORIENTATIONS
    )
    cells = (sums / CELL**2).astype(np.float32).reshape(count, side, side, ORIENTATIONS)

    last = side - BLOCK + 1
    blocks = np.concatenate(
        [cells[:, y : y + last, x : x + last] for y in range(BLOCK) for x in range(BLOCK)], axis=-1
    )
    return _unit(np.minimum(_unit(blocks), 0.2)).reshape(count, -1)


def cell_numbers(count: int, size: int, cell: int) -> np.ndarray:
    """(count, size, size): the number of the cell that holds each pixel, across the batch."""
    side = size // cell
    line = np.arange(size) // cell
    return np.arange(count)[:, None, None] * side**2 + (line[:, None] * side + line)


def _unit(blocks: np.ndarray) -> np.ndarray:
    return blocks / np.sqrt(np.einsum("...i,...i", blocks, blocks) + 1e-10)[..., None]


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    down, across = np.mgrid[-255:256, -255:256].reshape(2, -1).astype(float)
    degrees = np.rad2deg(np.arctan2(down, across)) % 180
    return np.hypot(down, across), (degrees // (180 / ORIENTATIONS)).astype(np.uint8)
