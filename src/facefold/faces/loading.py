"""Detectors by name."""

from pathlib import Path
from typing import Literal, get_args

from facefold.errors import UserError, suggest
from facefold.faces import dlib_landmarks, yunet
from facefold.faces.detector import Detector, WholePicture
from facefold.faces.viola_jones import ViolaJones

DetectorName = Literal["viola-jones", "yunet", "dlib", "none"]
DETECTORS: tuple[str, ...] = get_args(DetectorName)


def load_detector(name: str, weights: Path | None = None) -> Detector:
    """The detector called `name`, or a UserError: never another detector in its place."""
    if name not in DETECTORS:
        raise UserError(f"There is no detector '{name}': {suggest(name, DETECTORS)}")
    if name in ("viola-jones", "none"):
        if weights is not None:
            raise UserError(f"Detector '{name}' takes no weights: drop them, or use yunet or dlib.")
        return WholePicture() if name == "none" else ViolaJones()
    if weights is not None and not weights.is_file():
        raise UserError(f"The detector's weights {weights} are not a file: check the path.")
    if name == "yunet":
        return yunet.YuNet(weights or yunet.fetch_weights())
    if weights is None:
        raise UserError(
            f"dlib needs its landmark model: give {dlib_landmarks.FILE_NAME} as the "
            "detector's weights."
        )
    return dlib_landmarks.Dlib(weights)
