"""One person through the sampled frames of a clip."""

from collections.abc import Sequence

import numpy as np

from facefold.faces.crop import Face
from facefold.faces.detector import SAME_FACE, Detector
from facefold.faces.region import Region

REACH = 1.5  # Face widths that a person may move between sightings.
GROWTH = 1.6  # And how much nearer or farther they may come.


def follow_largest(detector: Detector, frames: Sequence[np.ndarray]) -> list[Face | None]:
    """The largest face of the first frame that has one, in each frame; None where it is unseen."""
    found: list[Face | None] = []
    last: tuple[np.ndarray, Region] | None = None
    for pixels in frames:
        if last is None:
            face = detector.largest(pixels)
        else:
            face = detector.near(pixels, last[1])
            face = detector.upright(pixels, face) if face else _moved(detector, *last, pixels)
        if face:
            last = pixels, face.region()
        found.append(face)
    return found


def may_have_moved(was: Region, now: Region) -> bool:
    return now.distance(was) < REACH and 1 / GROWTH < now.width / was.width < GROWTH


def _moved(detector: Detector, before: np.ndarray, was: Region, now: np.ndarray) -> Face | None:
    """Where the face went, unless that is nearer to where somebody else was."""
    within = [face for face in detector.detect(now) if may_have_moved(was, face.region())]
    if not within:
        return None
    nearest = min(within, key=lambda face: face.region().distance(was))
    everybody = [was, *(face.region() for face in detector.detect(before))]
    origin = min(everybody, key=nearest.region().distance)
    return nearest if origin.distance(was) < SAME_FACE else None
