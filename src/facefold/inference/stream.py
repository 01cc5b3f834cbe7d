"""Expressions through one video: each face's recent crops, and its smoothed probabilities."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from facefold.errors import UserError
from facefold.faces import Detector, Face, crop_face
from facefold.faces.track import MEMORY
from facefold.faces.tracking import FaceTracker
from facefold.inference.bundle import Bundle, Crops
from facefold.media.reading import nearest

_BATCH = 16  # Faces. A crowd must not multiply a large model's memory.


@dataclass(frozen=True)
class Expression:
    """One face, and what the model makes of it.

    Attributes:
        track: From 1. In video, a number that stays with the person; in an image, its rank by size.
        box: x, y, width and height in pixels, from the top left corner of the upright image.
        label: The likeliest class.
        probabilities: The probability of each class.
    """

    track: int
    box: tuple[int, int, int, int]
    label: str
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Sighting:
    track: int
    box: tuple[int, int, int, int]
    crops: np.ndarray  # uint8 (T, S, S, C)

    def shows(self, labels: list[str], probabilities: np.ndarray) -> Expression:
        named = dict(zip(labels, probabilities.tolist(), strict=True))
        return Expression(self.track, self.box, labels[probabilities.argmax()], named)


def checked(pixels: np.ndarray) -> np.ndarray:
    """A caller's array as contiguous (H, W, 3) or (H, W)."""
    if (
        pixels.dtype != np.uint8
        or pixels.ndim < 2
        or pixels.shape[2:] not in ((), (1,), (3,))
        or not pixels.size
    ):
        raise UserError(
            "An image is a uint8 array, (height, width, 3) in RGB order or (height, width), "
            f"not {pixels.dtype} {pixels.shape}."
        )
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def sight(pixels: np.ndarray, track: int, face: Face, crops: Crops) -> Sighting:
    crop = crop_face(pixels, face, crops.size, crops.align)
    x, y, width, height = face.box
    rows, columns = pixels.shape[:2]
    left, right = (min(max(round(edge), 0), columns) for edge in (x, x + width))
    top, bottom = (min(max(round(edge), 0), rows) for edge in (y, y + height))
    box = (left, top, right - left, bottom - top)
    return Sighting(track, box, crop.reshape(1, crops.size, crops.size, -1))


def sight_image(pixels: np.ndarray, bundle: Bundle, detector: Detector) -> list[Sighting]:
    """Its faces, the largest first. A model that adapts to one person gets only that one."""
    most = 1 if bundle.description.centre_on else None
    faces = enumerate(detector.detect(pixels)[:most], 1)
    return [sight(pixels, place, face, bundle.crops) for place, face in faces]


def classify(bundle: Bundle, sightings: list[Sighting]) -> np.ndarray:
    if not sightings:
        return np.empty((0, len(bundle.labels)))
    crops = np.stack([sighting.crops for sighting in sightings])
    batches = np.split(crops, range(_BATCH, len(crops), _BATCH))
    return np.concatenate([bundle.probabilities(batch) for batch in batches])


class Stream:
    """Give it the frames of one video in order. `look` and `read` share no state, so they may run
    in two threads."""

    def __init__(self, bundle: Bundle, detector: Detector, smoothing: float) -> None:
        self._bundle, self._smoothing = bundle, smoothing
        self._tracker = FaceTracker(detector)
        self._windows: dict[int, deque[tuple[float, np.ndarray]]] = {}
        self._smoothed: dict[int, tuple[float, np.ndarray]] = {}

    def update(self, pixels: np.ndarray, time: float) -> list[Expression]:
        """The faces of a uint8 RGB frame, shown at `time` seconds."""
        return self.read([self.look(checked(pixels), time)], [time])[0]

    def look(self, pixels: np.ndarray, time: float) -> list[Sighting]:
        crops = self._bundle.crops
        seen = [sight(pixels, *each, crops) for each in self._tracker.update(pixels, time)]
        if self._bundle.description.centre_on:  # It knows one person only.
            seen = sorted(seen, key=lambda each: each.box[2] * each.box[3])[-1:]
        if crops.frames == 1:
            return seen
        self._windows = {k: v for k, v in self._windows.items() if 0 <= time - v[-1][0] <= MEMORY}
        return [Sighting(each.track, each.box, self._window(each, time)) for each in seen]

    def read(self, frames: list[list[Sighting]], times: list[float]) -> list[list[Expression]]:
        """The sightings of successive frames, classified as one batch."""
        answers = classify(self._bundle, [sighting for frame in frames for sighting in frame])
        parts = np.split(answers, np.cumsum([len(frame) for frame in frames], dtype=int))[:-1]
        return [self._smooth(*each) for each in zip(frames, parts, times, strict=True)]

    def _smooth(
        self, sightings: list[Sighting], answers: np.ndarray, time: float
    ) -> list[Expression]:
        self._smoothed = {k: v for k, v in self._smoothed.items() if 0 <= time - v[0] <= MEMORY}
        expressions = []
        for sighting, now in zip(sightings, answers, strict=True):
            if self._smoothing:
                then, before = self._smoothed.get(sighting.track, (time, now))
                now = now + math.exp((then - time) / self._smoothing) * (before - now)
                self._smoothed[sighting.track] = time, now
            expressions.append(sighting.shows(self._bundle.labels, now))
        return expressions

    def _window(self, sighting: Sighting, time: float) -> np.ndarray:
        """Crops spread evenly over the last moments, as they were over a clip in training."""
        crops = self._bundle.crops
        window = self._windows.setdefault(sighting.track, deque())
        if window and window[-1][0] == time:
            window.pop()
        window.append((time, sighting.crops[0]))
        while time - window[0][0] > crops.seconds + 1e-3:
            window.popleft()
        times = np.array([moment for moment, _ in window])
        moments = np.linspace(times[0], time, crops.frames)
        return np.stack([window[place][1] for place in nearest(times, moments)])
