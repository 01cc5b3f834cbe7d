"""Viola and Jones's boosted cascades, from the files that come with OpenCV."""

import cmath
import math
import threading
from pathlib import Path

import cv2
import numpy as np
from cv2.data import haarcascades

from facefold.faces.crop import EYE_DISTANCE, EYE_HEIGHT, Face
from facefold.faces.detector import BAND, Detector
from facefold.faces.region import Region, to_grey

# From the cascades' boxes to the common crop, fitted on the London set.
BOX_SHIFT, BOX_SCALE = 0j, 0.92
EYE_SHIFT = 0.009 + 0.013j

MIN_VOTES = 6


class _Cascades(threading.local):
    """A cascade keeps the picture that it works on, so each thread needs its own."""

    def __init__(self) -> None:
        self.face, self.second_opinion, self.eye = (
            cv2.CascadeClassifier(str(Path(haarcascades, f"haarcascade_{name}.xml")))
            for name in ("frontalface_alt2", "frontalface_default", "eye")
        )


class ViolaJones(Detector):
    name = "viola-jones"
    window = smallest = 20
    tilts = (-25, 25)

    def __init__(self) -> None:
        self._cascades = _Cascades()

    def scan(self, pixels: np.ndarray) -> list[Region]:
        largest = round(1.2 * BAND * self.window)
        boxes = self._cascades.face.detectMultiScale(
            to_grey(pixels), 1.2, minNeighbors=1, maxSize=(largest, largest)
        )
        return [Region.of_box(*map(float, box)) for box in boxes]

    def examine(self, pixels: np.ndarray, region: Region) -> Face | None:
        view = region.adjusted(scale=1.7)
        patch = to_grey(view.cut(pixels, 52))
        box, votes = _vote(self._cascades.face, patch, view, 25, 44)
        if box is None or votes < MIN_VOTES:
            return None
        box = box.adjusted(BOX_SHIFT, BOX_SCALE)
        return Face.at(box, self._eyes(pixels, box), votes / (votes + MIN_VOTES))

    def _eyes(self, pixels: np.ndarray, box: Region) -> tuple[complex, complex] | None:
        """Each eye is sought only where it should be, which rules out brows and nostrils."""
        eyes = []
        for side in (-1, 1):
            view = box.adjusted(complex(side * EYE_DISTANCE / 2, EYE_HEIGHT - 0.5), scale=0.42)
            eye, votes = _vote(self._cascades.eye, to_grey(view.cut(pixels, 44)), view, 20, 34)
            if eye is None or votes < 2:
                return None
            eyes.append(eye.centre + EYE_SHIFT * box.across)
        span, roll = cmath.polar((eyes[1] - eyes[0]) / (EYE_DISTANCE * box.across))
        plausible = 0.8 < span < 1.25 and abs(roll) < math.radians(22)
        return (eyes[0], eyes[1]) if plausible else None


def _vote(
    cascade: cv2.CascadeClassifier, patch: np.ndarray, view: Region, smallest: int, largest: int
) -> tuple[Region | None, int]:
    """The mean of the windows that agree with the median one, and how many they are.

    OpenCV's own grouping rounds to whole pixels, which is too coarse in so small a patch.
    """
    hits = np.array(cascade.detectMultiScale(patch, 1.1, 0, 0, (smallest,) * 2, (largest,) * 2))
    if not len(hits):
        return None, 0
    sides = hits[:, 2] / len(patch)
    centres = (hits[:, 0] + 1j * hits[:, 1]) / len(patch) + (sides - 1) * (0.5 + 0.5j)
    apart = np.abs(centres[:, None] - centres)
    agree = apart[apart.sum(axis=1).argmin()] < 0.2 * sides
    mean = view.adjusted(complex(centres[agree].mean()), float(sides[agree].mean()))
    return mean, int(agree.sum())
