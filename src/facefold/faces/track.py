"""One face in video, followed by template matching between the detector's looks at it."""

import math

import cv2
import numpy as np

from facefold.faces.crop import Face
from facefold.faces.region import Region, to_grey

TEMPLATE, SEARCH = 24, 40  # Pixels of the face, and of the area in which it is sought.
MATCHING, CLOSE = 0.6, 0.85  # Correlations with the template: still this face, and much as it was.

# Seconds.
WAITS = ((0.93, 1.5), (CLOSE, 0.5), (-math.inf, 0.1))  # Between looks, by correlation.
COAST = 1.0  # How long a close match keeps a face reported that the detector no longer finds.
MEMORY = 2.0  # And how long it keeps its number.
EASE = 0.12  # A correction is spread over about this long, so that the box does not jump.


class Track:
    def __init__(self, pixels: np.ndarray, face: Face, time: float) -> None:
        self.number: int | None = None  # Given once the face is confirmed.
        self.region = self._shown = face.region()
        self.sightings = 0
        self._aligned = False
        self.match = 0.0
        self._moved_at = time
        self._missed_at: float | None = None
        self.sight(pixels, face, time)

    def follow(self, pixels: np.ndarray) -> None:
        """Move to where the template matches best. It dates from a sighting, so cannot drift."""
        area = to_grey(self.region.adjusted(scale=SEARCH / TEMPLATE).cut(pixels, SEARCH, samples=3))
        scores = cv2.matchTemplate(area, self._template, cv2.TM_CCOEFF_NORMED)
        _, self.match, _, (column, row) = cv2.minMaxLoc(scores)
        if self.match >= MATCHING:
            peak = complex(_peak(scores[row], column), _peak(scores[:, column], row))
            moved = self.region.adjusted((peak - (SEARCH - TEMPLATE) / 2 * (1 + 1j)) / TEMPLATE)
            shown = self._shown.centre + moved.centre - self.region.centre
            self.region, self._shown = moved, Region(shown, self._shown.across)

    def wants_look(self, time: float) -> bool:
        match = self.match if self._missed_at is None else -1
        wait = next(seconds for correlation, seconds in WAITS if match >= correlation)
        just_lost = self.match < MATCHING and self._missed_at is None
        return just_lost or self.number is None or time - self._looked_at >= wait

    def miss(self, time: float) -> None:
        """The detector looked and did not find the face."""
        self._looked_at = time
        if self._missed_at is None:
            self._missed_at = time

    def sight(self, pixels: np.ndarray, face: Face, time: float) -> None:
        """Take in what the detector saw."""
        seen = face.region()
        error = seen.distance(self.region) + abs(seen.across / self.region.across - 1)
        if self.match < MATCHING:
            self.region = self._shown = seen
            self._aligned = face.eyes is not None
        elif face.eyes or not self._aligned or error > 0.3:  # A blink does not undo the alignment.
            # Small differences are mostly the detector's noise, large ones the head's movement.
            self.region = self.region.towards(seen, min(1, 0.3 + 4 * error))
            self._aligned = face.eyes is not None
        self._template = to_grey(self.region.cut(pixels, TEMPLATE, samples=3))
        self.score, self.match = face.score, 1.0
        self._looked_at = time
        self._missed_at = None
        self.sightings += 1

    def visible(self, time: float) -> bool:
        if self._missed_at is None:
            return self.match >= MATCHING
        coasting = self.match >= CLOSE and time - self._missed_at <= COAST
        return coasting and self.number is not None

    def forgotten(self, time: float) -> bool:
        missed = self._missed_at
        return missed is not None and (self.number is None or time - missed > MEMORY)

    def show(self, time: float) -> Face:
        self._shown = self._shown.towards(self.region, 1 - math.exp((self._moved_at - time) / EASE))
        self._moved_at = time
        if self._aligned:
            return Face.filling(self._shown, self.score)
        return Face.at(self._shown, None, self.score)


def _peak(scores: np.ndarray, index: int) -> float:
    """The top of the parabola through the best score and its neighbours."""
    if not 0 < index < len(scores) - 1:
        return index
    before, best, after = scores[index - 1 : index + 2].tolist()
    return index + (after - before) / (2 * (2 * best - before - after) + 1e-9)
