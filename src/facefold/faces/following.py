"""One person through the sampled frames of a clip."""

from collections.abc import Sequence

import numpy as np

from facefold.faces.crop import Face
from facefold.faces.detector import Detector

REACH = 1.5  # Face widths that a person may move between sightings.
GROWTH = 1.6  # And how much nearer or farther they may come.


def follow_largest(detector: Detector, frames: Sequence[np.ndarray]) -> list[Face | None]:
    """The largest face of the first frame that has one, in each frame; None where it is unseen."""
    found: list[Face | None] = []
    last, last_frame = None, frames[0]
    for pixels in frames:
        if last is None:
            face = detector.largest(pixels)
        else:
            face = detector.near(pixels, last.region()) or _moved(
                detector, last_frame, last, pixels
            )
        if face:
            last, last_frame = face, pixels
        found.append(face)
    return found


def _moved(detector: Detector, before: np.ndarray, face: Face, now: np.ndarray) -> Face | None:
    """Where `face` went, unless that is nearer to where somebody else was."""
    was = face.region()
    regions = {other: other.region() for other in detector.detect(now)}
    within = [
        other
        for other, region in regions.items()
        if region.distance(was) < REACH and 1 / GROWTH < region.width / was.width < GROWTH
    ]
    if not within:
        return None
    nearest = min(within, key=lambda other: regions[other].distance(was))
    everybody = [was, *(other.region() for other in detector.detect(before))]
    return nearest if min(everybody, key=regions[nearest].distance).distance(was) < 0.4 else None
