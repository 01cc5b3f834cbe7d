"""A short code of a picture's edges that changes little when the picture is edited.

Nine maps (edge strength, and four harmonics of edge direction) are each reduced to their ten
smoothest spatial components. Every component is even or odd, so mirroring only flips signs.
"""

import cv2
import numpy as np

from facefold.duplicates.index import to_codes
from facefold.duplicates.pictures import SIDE

HARMONICS = 4
WAVES = 4

_POSITION = np.pi * (np.arange(SIDE) + 0.5) / SIDE
# The waves fade towards the border, which is what a new crop changes most.
_FADED_WAVES = np.cos(np.outer(_POSITION, np.arange(WAVES))) * np.sqrt(np.sin(_POSITION))[:, None]
_BASIS = np.linalg.qr(_FADED_WAVES)[0].astype(np.float32)
_DOWN, _ACROSS = np.nonzero(np.add.outer(np.arange(WAVES), np.arange(WAVES)) < WAVES)
# Mirroring turns direction a into pi - a: cos(ka) takes the sign (-1)^k, sin(ka) the opposite.
_MAP_SIGNS = [1] + [sign * (-1) ** k for k in range(1, HARMONICS + 1) for sign in (1, -1)]
MIRROR = np.outer(_MAP_SIGNS, (-1) ** _ACROSS).ravel().astype(np.int8)
SIZE = len(MIRROR)


def describe(picture: np.ndarray) -> np.ndarray:
    """Float32 (SIDE, SIDE) -> (SIZE,). The mirror image gives `MIRROR` times as much."""
    smooth = cv2.GaussianBlur(picture, (0, 0), 1)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    length = np.sqrt(dx * dx + dy * dy) + 1e-3
    direction = (dx + 1j * dy) * (1 / length)
    # Strength saturates, so neither contrast nor a watermark's hard edges count for much.
    harmonic = length / (length + 0.5 * length.mean())
    maps = [harmonic]
    for _ in range(HARMONICS):
        harmonic = harmonic * direction
        maps += [harmonic.real, harmonic.imag]
    return (_BASIS.T @ np.array(maps) @ _BASIS)[:, _DOWN, _ACROSS].ravel()


def both_ways(codes: np.ndarray) -> np.ndarray:
    """(N, SIZE) -> (N, 2, SIZE): each code, and that of its mirror image."""
    return np.stack([codes, codes * MIRROR], axis=1)


def encode(descriptors: np.ndarray) -> np.ndarray:
    """Take out what all the faces share, and round: float32 (N, SIZE), overwritten -> int8."""
    # A handful of pictures may all be copies, and their mean would leave nothing: shrink it.
    descriptors -= descriptors.sum(axis=0) / (len(descriptors) + 10) * (MIRROR > 0)
    descriptors /= np.sqrt(np.einsum("nd,nd->d", descriptors, descriptors) + 1)
    return to_codes(descriptors)
