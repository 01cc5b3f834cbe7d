"""A short code of an image's edges that changes little when the image is edited.

Nine maps (edge strength, and four harmonics of edge direction) are each reduced to their ten
smoothest spatial components. Every component is even or odd, so mirroring only flips signs.
"""

from functools import cache

import cv2
import numpy as np

from facefold.duplicates.index import to_codes

HARMONICS = 4
WAVES = 4

_DOWN, _ACROSS = np.nonzero(np.add.outer(np.arange(WAVES), np.arange(WAVES)) < WAVES)
# Mirroring turns direction a into pi - a: cos(ka) takes the sign (-1)^k, sin(ka) the opposite.
_MAP_SIGNS = [1] + [sign * (-1) ** k for k in range(1, HARMONICS + 1) for sign in (1, -1)]
MIRROR = np.outer(_MAP_SIGNS, (-1) ** _ACROSS).ravel().astype(np.int8)
SIZE = len(MIRROR)


def describe(images: np.ndarray) -> np.ndarray:
    """Float32 (N, S, S) -> (N, SIZE). A mirror image gives `MIRROR` times as much."""
    smooth, slope, waves = _filters(images.shape[-1])
    gradient = smooth @ images @ slope.T + 1j * (slope @ images @ smooth.T)
    length = np.abs(gradient) + 1e-3
    direction = gradient * (1 / length)
    # Strength saturates, so neither contrast nor a watermark's hard edges count for much.
    harmonic = length / (length + 0.5 * length.mean(axis=(1, 2), keepdims=True))
    maps = [harmonic]
    for _ in range(HARMONICS):
        harmonic = harmonic * direction
        maps += [harmonic.real, harmonic.imag]
    return np.hstack([each.reshape(len(images), -1) @ waves for each in maps])


@cache
def _filters(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two halves of a blurred Sobel filter (S, S), and the spatial components (S * S, 10)."""
    blurred = cv2.GaussianBlur(np.eye(side, dtype=np.float32), (1, 9), 1)
    smooth, slope = (cv2.filter2D(blurred, -1, np.c_[taps]) for taps in ([1, 2, 1], [-1, 0, 1]))
    position = np.pi * (np.arange(side) + 0.5) / side
    # The waves fade towards the border, which is what a new crop changes most.
    faded = np.cos(np.outer(position, np.arange(WAVES))) * np.sqrt(np.sin(position))[:, None]
    basis = np.linalg.qr(faded)[0].astype(np.float32)
    return smooth, slope, (basis[:, None, _DOWN] * basis[:, _ACROSS]).reshape(side**2, -1)


def both_ways(codes: np.ndarray) -> np.ndarray:
    """(N, SIZE) -> (N, 2, SIZE): each code, and that of its mirror image."""
    return np.stack([codes, codes * MIRROR], axis=1)


def encode(descriptors: np.ndarray) -> np.ndarray:
    """Take out what all the faces share, and round: float32 (N, SIZE), overwritten -> int8."""
    # A handful of images may all be copies, and their mean would leave nothing: shrink it.
    descriptors -= descriptors.sum(axis=0) / (len(descriptors) + 10) * (MIRROR > 0)
    descriptors /= np.sqrt(np.einsum("nd,nd->d", descriptors, descriptors) + 1)
    return to_codes(descriptors)
