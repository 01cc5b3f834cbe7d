"""YuNet (Wu, Peng and Yu, 2023): a network of 76,000 weights that also finds turned heads."""

import threading
from pathlib import Path

import cv2
import numpy as np

from facefold.errors import UserError
from facefold.faces.crop import Face
from facefold.faces.detector import SAME_FACE, Detector
from facefold.faces.region import Region

REPOSITORY = "opencv/face_detection_yunet"
FILE_NAME = "face_detection_yunet_2023mar.onnx"

# From YuNet's box, as a square of its height, to the common crop; fitted on the London set.
BOX_SHIFT, BOX_SCALE = -0.01 - 0.005j, 0.95
EYE_SHIFT = 0j

CANDIDATE_SCORE, FACE_SCORE = 0.5, 0.75


def fetch_weights() -> Path:
    """YuNet's weights from the model hub's cache, downloaded the first time."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, FILE_NAME), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, FILE_NAME))
    except Exception as error:  # Which errors a refusal raises depends on the hub's HTTP client.
        raise UserError(
            f"YuNet's weights could not be downloaded from {REPOSITORY} on Hugging Face: give "
            f"a copy of {FILE_NAME} as the detector's weights, or use viola-jones."
        ) from error


class _Networks(threading.local):
    """One a thread and use, since changing a network's input size costs more than a small pass."""

    def __init__(self, weights: Path) -> None:
        model, no_config = np.fromfile(weights, np.uint8), np.empty(0, np.uint8)
        self.scan, self.examine = (
            cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), CANDIDATE_SCORE)
            for _ in range(2)
        )


class YuNet(Detector):
    name = "yunet"
    window = smallest = 16

    def __init__(self, weights: Path) -> None:
        try:
            self._networks = _Networks(weights)
            self.scan(np.zeros((32, 32), np.uint8))
        except cv2.error as error:
            raise UserError(f"{weights} is not a YuNet model: give {FILE_NAME}.") from error

    def scan(self, pixels: np.ndarray) -> list[Region]:
        return [_box(row) for row in _run(self._networks.scan, pixels)]

    def examine(self, pixels: np.ndarray, region: Region) -> Face | None:
        view, size = region.adjusted(scale=1.8), 96
        rows = _run(self._networks.examine, view.cut(pixels, size))
        faces = []
        for row in rows:
            found = _box(row)
            box = view.adjusted(found.centre / size - (0.5 + 0.5j), found.width / size)
            left, right = (
                view.point(complex(*eye) / size - (0.5 + 0.5j)) + EYE_SHIFT * box.across
                for eye in (row[4:6], row[6:8])
            )
            # In profile the eyes all but coincide, and the line between them means nothing.
            plausible = ((right - left) / box.across).real > 0.2
            if row[14] >= FACE_SCORE and box.distance(region) < SAME_FACE * 1.5:
                faces.append(Face.at(box, (left, right) if plausible else None, row[14]))
        return min(faces, key=lambda face: face.region().distance(region), default=None)


def _run(network: cv2.FaceDetectorYN, pixels: np.ndarray) -> list[list[float]]:
    """A row a face: x, y, width, height, five landmarks (the eyes first) and the score."""
    network.setInputSize(pixels.shape[1::-1])
    bgr = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)
    rows = network.detect(bgr)[1]
    return [] if rows is None else rows.tolist()


def _box(row: list[float]) -> Region:
    x, y, width, height = row[:4]  # The height, unlike the width, survives a turn of the head.
    return Region(complex(x + width / 2, y + height / 2), height).adjusted(BOX_SHIFT, BOX_SCALE)
