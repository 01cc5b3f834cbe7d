"""dlib's HOG detector, with the eyes from its 68 landmarks."""

import math
import threading
from pathlib import Path

import numpy as np

from facefold.errors import UserError
from facefold.faces.crop import Face
from facefold.faces.detector import Detector
from facefold.faces.region import Region, to_grey

FILE_NAME = "shape_predictor_68_face_landmarks.dat"

# From dlib's box to the common crop, fitted on the London set.
BOX_SHIFT, BOX_SCALE = -0.085j, 1.16


class Dlib(Detector):
    name = "dlib"
    window, smallest = 72, 40

    def __init__(self, weights: Path) -> None:
        try:
            import dlib
        except ImportError as error:
            raise UserError("dlib is not installed: run pip install 'facefold[dlib]'.") from error
        try:
            self._landmarks = dlib.shape_predictor(str(weights))
            blank = self._landmarks(np.zeros((8, 8), np.uint8), dlib.rectangle(0, 0, 7, 7))
        except RuntimeError as error:
            raise UserError(f"{weights} is not a dlib landmark model: give {FILE_NAME}.") from error
        if blank.num_parts != 68:
            raise UserError(f"{weights} has {blank.num_parts} landmarks, not 68: give {FILE_NAME}.")
        self._hog = dlib.get_frontal_face_detector()
        self._lock = threading.Lock()  # The detector keeps the picture that it works on.

    def scan(self, pixels: np.ndarray) -> list[Region]:
        with self._lock:
            boxes = self._hog(to_grey(pixels))
        return [Region.of_box(box.left(), box.top(), box.width(), box.height()) for box in boxes]

    def examine(self, pixels: np.ndarray, region: Region) -> Face | None:
        view, size = region.adjusted(scale=1.8), 200
        patch = to_grey(view.cut(pixels, size))
        with self._lock:
            boxes, margins, _ = self._hog.run(patch)
        if not boxes:
            return None
        offsets = [complex(box.dcenter().x, box.dcenter().y) / size - (0.5 + 0.5j) for box in boxes]
        best = int(np.argmin(np.abs(offsets)))
        marks = np.array([complex(p.x, p.y) for p in self._landmarks(patch, boxes[best]).parts()])
        marks = (marks + (0.5 + 0.5j)) / size - (0.5 + 0.5j)
        left, right = (view.point(complex(eye.mean())) for eye in (marks[36:42], marks[42:48]))
        box = view.adjusted(offsets[best], boxes[best].width() / size)
        score = 1 / (1 + math.exp(-margins[best]))
        return Face.at(box.adjusted(BOX_SHIFT, BOX_SCALE), (left, right), score)
