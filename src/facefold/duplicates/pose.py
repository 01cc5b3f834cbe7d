"""A window on each image that turns, grows and moves with it, so that augmentation drops out.

A linear model learns from the set itself how far a window is from the usual pose, and each window
follows its advice until it rests (Xiong and De la Torre's supervised descent). It need not find
the face. It need only come to rest at the same place in an image and in its copy.
"""

import cv2
import numpy as np

from facefold.duplicates import descriptor
from facefold.duplicates.images import SIDE, thumbnail

WINDOW = 0.7  # Of the side: what a zoomed or turned copy still shows.
MARGIN = 1.2
PIXELS = 28
STEPS, DAMPING = 4, 0.75  # Full steps overshoot.
EXAMPLES, RIDGE = 2048, 0.3
_MOVES = np.array([0.32, 0.18, 0.2, 0.2])  # Radians, log of the zoom, and two shifts.
_BORDER = cv2.BORDER_REPLICATE
_MIRRORED_MOVE = np.array([-1, 1, -1, 1])


class Poser:
    """A pose is two complex numbers: the window's place z, from -1 to 1, is `a z + b` in the
    image, which also runs from -1 to 1."""

    def __init__(self, images: np.ndarray) -> None:
        """Learn from some float32 thumbnails (N, SIDE, SIDE), moved at random."""
        moves = np.random.default_rng(0).uniform(-1, 1, (EXAMPLES, 4)) * _MOVES
        poses, parts = _moved(_start(EXAMPLES), moves), np.arange(EXAMPLES).reshape(-1, 128)
        described = [describe(images[part % len(images)], poses[part]) for part in parts]
        features = np.vstack(described, dtype=float)
        # With the mirror images too, a mirrored copy comes to rest in the mirrored pose.
        features = np.vstack([features, features * descriptor.MIRROR])
        features = np.c_[features, np.ones(len(features))]
        moves = np.vstack([moves, moves * _MIRRORED_MOVE])
        normal = features.T @ features + RIDGE * EXAMPLES * np.eye(features.shape[1])
        self.advice = np.linalg.solve(normal, -features.T @ moves)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """The poses (N, 2) of thumbnails."""
        poses = _start(len(images))
        for _ in range(STEPS):
            moves = describe(images, poses) @ self.advice[:-1] + self.advice[-1]
            poses = _moved(poses, DAMPING * moves)
        return poses


def describe(images: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The descriptors of the windows on thumbnails."""
    warps = _warps(poses, PIXELS, SIDE)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    windows = np.empty((len(images), PIXELS, PIXELS), np.float32)
    for image, warp, window in zip(images, warps, windows, strict=True):
        cv2.warpAffine(image, warp, window.shape, window, flags, _BORDER)
    return descriptor.describe(windows)


def cut(clip: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """The window, and a margin to align it by: uint8 (T, S, S, C) -> grey float32 (T, 96, 96, 1).

    Small images are enlarged too. Comparing then blurs them less, and their noise stays noise.
    """
    side = 2 * SIDE
    warp = _warps(pose[None] * [MARGIN, 1], side, side)[0]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    frames = [
        cv2.warpAffine(thumbnail(frame, side), warp, (side, side), None, flags, _BORDER)
        for frame in clip
    ]
    return np.array(frames)[..., None]


def differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two poses are further apart than a still sitter's: 3.4 degrees, or 6% of zoom."""
    return bool(abs(np.log(first[0] / second[0])) > 0.06)


def _warps(poses: np.ndarray, pixels: int, side: int) -> np.ndarray:
    """Affine maps (N, 2, 3) from windows of `pixels` into images of `side`."""
    turn = poses[:, 0] * side / pixels
    origin = poses[:, 1] * side / 2 + (1 + 1j) * (side - 1 - turn * (pixels - 1)) / 2
    columns = np.stack([turn, 1j * turn, origin], axis=1)
    return np.stack([columns.real, columns.imag], axis=1)


def _start(count: int) -> np.ndarray:
    return np.tile([WINDOW + 0j, 0j], (count, 1))


def _moved(poses: np.ndarray, moves: np.ndarray) -> np.ndarray:
    angle, zoom, across, down = moves.T
    turn, centre = poses.T
    return np.c_[turn * np.exp(zoom + 1j * angle), centre + turn * (across + 1j * down)]
