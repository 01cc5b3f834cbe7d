"""Reading face crops one at a time, so that a memory map is never loaded whole."""

import cv2
import numpy as np

SIDE = 48  # Crops are described and aligned at this size, whatever their own.


class Samples:
    """The rows of `faces`, then those of `others`, without copying either."""

    def __init__(self, faces: np.ndarray, others: np.ndarray | None) -> None:
        self.faces = np.asarray(faces)
        self.others = self.faces[:0] if others is None else np.asarray(others)
        for crops in (self.faces, self.others):
            if crops.dtype != np.uint8 or crops.ndim != 5 or crops.shape[-1] not in (1, 3):
                raise ValueError(
                    f"expected uint8 (N, T, S, S, 1 or 3), got {crops.dtype} {crops.shape}"
                )

    def __len__(self) -> int:
        return len(self.faces) + len(self.others)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.faces[row] if row < len(self.faces) else self.others[row - len(self.faces)]


def is_blank(faces: np.ndarray) -> np.ndarray:
    """Whether every frame is one flat colour: uint8 (N, T, S, S, C) -> bool (N,)."""
    return np.fromiter((all(map(is_flat, clip)) for clip in faces), bool, len(faces))


def is_flat(frame: np.ndarray) -> bool:
    """Whether a frame (S, S, C) is one colour."""
    # The first row repeats its first pixel, and every row repeats the first.
    return bool((frame[0] == frame[0, 0]).all() and (frame == frame[0]).all())


def thumbnail(frame: np.ndarray, side: int = SIDE) -> np.ndarray:
    """A grey or RGB frame, uint8 (S, S, C), as grey float32 (side, side)."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.shape[-1] == 3 else frame[..., 0]
    method = cv2.INTER_AREA if len(grey) >= side else cv2.INTER_CUBIC
    return cv2.resize(grey.astype(np.float32), (side, side), interpolation=method)
