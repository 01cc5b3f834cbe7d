"""YuNet (Wu, Peng and Yu, 2023): a network of 76,000 weights that also finds turned heads."""

import threading
from pathlib import Path

import cv2
import numpy as np

from facefold.errors import UserError
from facefold.faces.crop import Eyes, Face, adjust_eyes, quarter_turns
from facefold.faces.detector import SAME_FACE, Detector
from facefold.faces.eyes import SMALLEST_FACE, EyeFinder
from facefold.faces.region import Region
from facefold.faces.weights import FILE_NAME

# To the common crop, on the London set.
BOX_SHIFT, BOX_SCALE = -0.01 - 0.003j, 0.88
EYE_SHIFT, EYE_SCALE = 0.019 + 0.05j, 0.974

CANDIDATE_SCORE, FACE_SCORE = 0.5, 0.75
# The highest scores of faces turned to any angle, and right over, are a little below these.
NOT_ASKEW, NOT_INVERTED = 0.9, 0.92
SCORE_NOISE = 0.015
GLANCE, GLANCE_NOISE = 64, 0.1  # Pixels of a look that only ranks turns, and its error in score.


class _Networks(threading.local):
    """One a thread and use, since changing a network's input size costs more than a small pass."""

    def __init__(self, weights: Path) -> None:
        model, no_config = np.fromfile(weights, np.uint8), np.empty(0, np.uint8)
        self.scan, self.examine, self.glance = (
            cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), CANDIDATE_SCORE)
            for _ in range(3)
        )


class YuNet(Detector):
    name = "yunet"
    window = smallest = 16
    sure = 0.85

    def __init__(self, weights: Path) -> None:
        self._eye_finder = EyeFinder()
        try:
            self._networks = _Networks(weights)
            self.scan(np.zeros((32, 32), np.uint8))
        except cv2.error as error:
            raise UserError(f"{weights} is not a YuNet model: give {FILE_NAME}.") from error

    def scan(self, pixels: np.ndarray) -> list[Region]:
        return [_box(row) for row in _run(self._networks.scan, pixels)]

    def examine(self, pixels: np.ndarray, region: Region) -> Face | None:
        face = self._look(pixels, region)
        if face is None or face.eyes is None:  # Only its eyes can say that a face is turned.
            return None if quarter_turns(region.across) else face
        # YuNet's eyes are several per cent off; where the cascade sees them it is more exact.
        exact = self._eye_finder.find(pixels, face.region())
        return Face.at(Region.of_box(*face.box), exact, face.score) if exact else face

    def _look(self, pixels: np.ndarray, region: Region) -> Face | None:
        view, size = region.adjusted(scale=1.6), 128
        rows = _run(self._networks.examine, view.cut(pixels, size))
        row = min(rows, key=lambda row: abs(_box(row).centre - size * (0.5 + 0.5j)), default=None)
        if row is None or row[14] < FACE_SCORE:
            return None
        box = view.place(_box(row), size)
        if box.distance(region) > 1.5 * SAME_FACE:
            return None
        marks = [view.locate(complex(*row[i : i + 2]), size) for i in range(4, 14, 2)]
        return Face.at(box, _eyes(marks, box), row[14])

    def upright(self, pixels: np.ndarray, face: Face) -> Face | None:
        """YuNet marks a turned face as if it were upright, but scores it higher once it is."""
        if face.score >= NOT_INVERTED:
            return face
        region = face.region()
        turns = [180] if face.score >= NOT_ASKEW else self._likely_turns(pixels, region)
        turned = (self._look(pixels, region.adjusted(degrees=turn)) for turn in turns)
        best = max(filter(None, turned), key=lambda other: other.score, default=face)
        if best.score < face.score + SCORE_NOISE:
            return face
        return self._refined(pixels, best) if best.eyes else None

    def _likely_turns(self, pixels: np.ndarray, region: Region) -> list[int]:
        """Every profile scores low, so a glance rules out most turns at a quarter of the cost."""
        scores = {}
        for turn in range(0, 360, 45):
            view = region.adjusted(scale=1.6, degrees=turn).cut(pixels, GLANCE, samples=2)
            scores[turn] = max((row[14] for row in _run(self._networks.glance, view)), default=0)
        least = max(scores.values()) - GLANCE_NOISE
        return [turn for turn, score in scores.items() if turn and score >= least]


def _run(network: cv2.FaceDetectorYN, pixels: np.ndarray) -> list[list[float]]:
    """A row a face: x, y, width, height, five landmarks (the eyes first) and the score."""
    network.setInputSize(pixels.shape[1::-1])
    bgr = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)
    rows = network.detect(bgr)[1]
    if rows is None:
        return []
    # On an image of a few pixels it may answer with boxes that are no numbers, or empty.
    return rows[np.isfinite(rows).all(axis=1) & (rows[:, 3] > 0)].tolist()


def _box(row: list[float]) -> Region:
    x, y, width, height = row[:4]  # The height, unlike the width, survives a turn of the head.
    return Region(complex(x + width / 2, y + height / 2), height).adjusted(BOX_SHIFT, BOX_SCALE)


def _eyes(marks: list[complex], box: Region) -> Eyes | None:
    """YuNet keeps its eyes nearly level on a tilted head, so the roll comes from the mouth."""
    left, right, _, *mouth = marks
    middle = (left + right) / 2
    across = (sum(mouth) / 2 - middle) / 1j
    profile = abs(right - left) < 0.2 * box.width
    if profile or box.width < SMALLEST_FACE or not across:
        return None
    half = across / abs(across) * abs(right - left) / 2
    return adjust_eyes((middle - half, middle + half), EYE_SHIFT, EYE_SCALE)
