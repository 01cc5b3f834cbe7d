"""Detectors by name."""

import time
from contextlib import suppress
from pathlib import Path

from facefold.errors import UserError, suggest
from facefold.faces import dlib_landmarks
from facefold.faces.detector import Detector, WholeImage
from facefold.faces.viola_jones import ViolaJones
from facefold.faces.weights import FILE_NAME, cached_weights, fetch_weights, is_cached
from facefold.faces.yunet import YuNet
from facefold.files import write_text
from facefold.progress import LOGGED, Progress

DETECTORS = ("viola-jones", "yunet", "dlib", "none")

_RETRY_SECONDS = 24 * 3600  # Asking a hub that is out of reach would slow every start.


def load_detector(name: str, weights: Path | None = None, progress: Progress = LOGGED) -> Detector:
    """The detector called `name`, or a UserError: never another detector in its place."""
    if name not in DETECTORS:
        raise UserError(f"There is no detector '{name}': {suggest(name, DETECTORS)}")
    if name in ("viola-jones", "none"):
        if weights is not None:
            raise UserError(f"Detector '{name}' takes no weights: drop them, or use yunet or dlib.")
        return WholeImage() if name == "none" else ViolaJones()
    if weights is not None and not weights.is_file():
        raise UserError(f"The detector's weights {weights} are not a file: check the path.")
    if name == "yunet":
        return YuNet(weights or fetch_weights(progress))
    if weights is None:
        raise UserError(
            f"dlib needs its landmark model: give {dlib_landmarks.FILE_NAME} as the "
            "detector's weights."
        )
    return dlib_landmarks.Dlib(weights)


def best_detector(progress: Progress) -> Detector:
    """YuNet, or Viola-Jones where YuNet's weights cannot be had."""
    refusal = cached_weights().with_suffix(".refused")
    asked_lately = refusal.exists() and time.time() - refusal.stat().st_mtime < _RETRY_SECONDS
    cause = f"To use YuNet, put {FILE_NAME} in {refusal.parent}, or pass --detector yunet."
    if not asked_lately or is_cached():
        try:
            return YuNet(fetch_weights(progress))
        except (UserError, OSError) as error:
            cause = str(error)
            with suppress(OSError):  # A read-only home only means asking again.
                write_text(refusal, "")
    progress.notice(f"Faces are found by Viola-Jones, which misses turned heads. {cause}")
    return ViolaJones()
