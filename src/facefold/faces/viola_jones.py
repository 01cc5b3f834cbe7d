"""Viola and Jones's detector, with the cascade that comes with OpenCV."""

import numpy as np

from facefold.faces.cascade import Cascade
from facefold.faces.crop import Face
from facefold.faces.detector import BAND, Detector
from facefold.faces.eyes import EyeFinder
from facefold.faces.region import Region, to_grey

BOX_SHIFT, BOX_SCALE = -0.004j, 0.905  # To the common crop, on the London set.

# Windows that must agree on a face. Fewer suffice where both eyes are found as well.
VOTES, VOTES_WITH_EYES = 10, 4


class ViolaJones(Detector):
    name = "viola-jones"
    window = smallest = 20
    sure = 0.7
    tilts = (-25, 25)

    def __init__(self) -> None:
        self._cascade, self._eyes = Cascade("frontalface_alt2"), EyeFinder()

    def scan(self, pixels: np.ndarray) -> list[Region]:
        largest = round(1.2 * BAND * self.window)
        boxes = self._cascade.classifier.detectMultiScale(
            to_grey(pixels), 1.2, minNeighbors=1, maxSize=(largest, largest)
        )
        return [Region.of_box(*map(float, box)).adjusted(BOX_SHIFT, BOX_SCALE) for box in boxes]

    def examine(self, pixels: np.ndarray, region: Region) -> Face | None:
        box, votes = self._cascade.vote(pixels, region.adjusted(scale=1.7), 68, 32, 60)
        if votes < VOTES_WITH_EYES:
            return None
        box = box.adjusted(BOX_SHIFT, BOX_SCALE)
        eyes = self._eyes.find(pixels, box)
        return Face.at(box, eyes, votes / (votes + VOTES)) if eyes or votes >= VOTES else None
