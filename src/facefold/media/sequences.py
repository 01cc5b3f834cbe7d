"""Clips made of images: a still, an animation, a folder of numbered frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ImageSequence

from facefold.media.frames import MAX_HOURS, Clip, Frame, MediaError, too_long
from facefold.media.images import is_animated, open_image, read_image, still_pixels, to_pixels
from facefold.media.kinds import frame_files

FOLDER_RATE = 30  # Frames a second; a folder records none.


def still_or_animation(path: Path) -> Clip:
    """A still is opened only once, as a data set may hold a million."""
    with open_image(path) as image:
        if not is_animated(image):
            return Still(still_pixels(image, path, path.read_bytes))
    return Animation(path)


class Still:
    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.times = np.zeros(1)

    def decode(self, indices: Sequence[int]) -> Iterator[Frame]:
        yield Frame(0, 0.0, self.pixels)


class FrameFolder:
    def __init__(self, path: Path) -> None:
        self.files = frame_files(path)
        if not self.files:
            raise MediaError(path, "holds no series of numbered frames; name them 1.png, 2.png...")
        self.times = np.arange(len(self.files)) / FOLDER_RATE

    def decode(self, indices: Sequence[int]) -> Iterator[Frame]:
        for index in indices:
            yield Frame(index, float(self.times[index]), _rgb(read_image(self.files[index])))


class Animation:
    def __init__(self, path: Path) -> None:
        self.path = path
        milliseconds = [0]
        with open_image(path) as image:
            for frame in ImageSequence.Iterator(image):
                frame.load()  # WebP and AVIF tell a frame's duration only now.
                # Browsers show a frame that has no duration for a tenth of a second.
                milliseconds.append(milliseconds[-1] + (frame.info.get("duration") or 100))
                if milliseconds[-1] > MAX_HOURS * 3_600_000:
                    raise too_long(path)
        self.times = np.array(milliseconds[:-1]) / 1000

    def decode(self, indices: Sequence[int]) -> Iterator[Frame]:
        with open_image(self.path) as image:
            for index in indices:
                image.seek(index)
                yield Frame(index, float(self.times[index]), _rgb(to_pixels(image)))


def _rgb(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 3 else np.stack([pixels] * 3, axis=-1)
