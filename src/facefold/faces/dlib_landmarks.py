"""dlib's HOG detector, with the eyes from its 68 landmarks."""

import math
import threading
from pathlib import Path
from typing import Any

import numpy as np

from facefold.errors import UserError
from facefold.faces.crop import Face
from facefold.faces.detector import SAME_FACE, Detector
from facefold.faces.region import Region, to_grey

FILE_NAME = "shape_predictor_68_face_landmarks.dat"

BOX_SHIFT, BOX_SCALE = 0.02 - 0.08j, 1.26  # To the common crop, on the London set.


class Dlib(Detector):
    name = "dlib"
    window, smallest = 72, 40
    sure = 0.7

    def __init__(self, weights: Path) -> None:
        try:
            import dlib
        except ImportError as error:
            raise UserError("dlib is not installed: run `pip install dlib`.") from error
        try:
            self._landmarks = dlib.shape_predictor(str(weights))
            blank = self._landmarks(np.zeros((8, 8), np.uint8), dlib.rectangle(0, 0, 7, 7))
        except RuntimeError as error:
            raise UserError(f"{weights} is not a dlib landmark model: give {FILE_NAME}.") from error
        if blank.num_parts != 68:
            raise UserError(f"{weights} has {blank.num_parts} landmarks, not 68: give {FILE_NAME}.")
        self._hog = dlib.get_frontal_face_detector()
        self._lock = threading.Lock()  # The detector keeps the image that it works on.

    def scan(self, pixels: np.ndarray) -> list[Region]:
        with self._lock:
            return [_box(found) for found in self._hog(to_grey(pixels))]

    def examine(self, pixels: np.ndarray, region: Region) -> Face | None:
        view, size = region.adjusted(scale=1.8), 200
        patch = to_grey(view.cut(pixels, size))
        with self._lock:
            rectangles, margins, _ = self._hog.run(patch)
        for found, margin in zip(rectangles, margins, strict=True):
            box = view.place(_box(found), size)
            if box.distance(region) < SAME_FACE:
                points = self._landmarks(patch, found).parts()
                marks = [view.locate(complex(p.x + 0.5, p.y + 0.5), size) for p in points]
                eyes = sum(marks[36:42]) / 6, sum(marks[42:48]) / 6
                return Face.at(box, eyes, 1 / (1 + math.exp(-margin)))
        return None


def _box(found: Any) -> Region:
    box = Region.of_box(found.left(), found.top(), found.width(), found.width())
    return box.adjusted(BOX_SHIFT, BOX_SCALE)
