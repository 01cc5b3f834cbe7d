"""What every kind of clip shares: the frame, the error and the limits."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from facefold.errors import UserError

MAX_PIXELS = 150_000_000
MAX_SIDE = 32_000  # OpenCV warps nothing much longer.
MAX_HOURS = 6


class Frame(NamedTuple):
    """Frame `index` of a file, shown `time` seconds after its first.

    `pixels` is uint8: (H, W, 3) RGB, or (H, W) for a grey still.
    """

    index: int  # type: ignore[assignment]
    time: float
    pixels: np.ndarray


class Clip(Protocol):
    """Frames whose times are known before any of them is decoded."""

    times: np.ndarray

    def decode(self, indices: Sequence[int]) -> Iterator[Frame]:
        """The frames at these rising, distinct indices, but for any that hold no image."""


class MediaError(UserError):
    """A file that cannot be read."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)  # Both, so that it survives the trip from a worker.
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} {self.cause}"


def check_file(path: Path) -> None:
    """Name the faults that a decoder would report as an unknown format."""
    if path.is_fifo():  # Opening it would wait for ever.
        raise MediaError(path, "is a pipe; save its content as a file.")
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except FileNotFoundError:
        raise MediaError(path, "does not exist; check the path.") from None
    except OSError as error:
        raise MediaError(path, f"cannot be opened ({error.strerror}); check the path.") from None
    if not head:
        raise MediaError(path, "is empty; copy or download it again.")
    if head.startswith(b"version https://git-lfs"):
        raise MediaError(path, "is a Git LFS pointer; fetch its content with `git lfs pull`.")


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise too_many_pixels(path)


def too_many_pixels(path: Path) -> MediaError:
    limits = f"over {MAX_PIXELS:,}, or {MAX_SIDE:,} a side"
    return MediaError(path, f"has too many pixels ({limits}); scale it down.")


def too_long(path: Path) -> MediaError:
    return MediaError(path, f"is too long (over {MAX_HOURS} hours); cut it into parts.")


def damaged(path: Path, detail: object) -> MediaError:
    return MediaError(path, f"is truncated or damaged ({detail}); copy or download it again.")
