"""Looks for new faces in video: now and then, and mostly where the image has changed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from facefold.faces.detector import TILTED_BANDS, Detector
from facefold.faces.region import Region

PERIODS = (0.5, 1.0, 3.0)  # Seconds between scans of each band: small faces cost the most.
HURRY = 4  # How many times as often to scan while somebody is missing.
FULL_EVERY = 8  # Periods between scans of the whole frame, for what changed too little to notice.
CHANGE = 16  # Grey levels by which a thumbnail's pixel must differ: above a camera's noise.


@dataclass
class _Band:
    smallest: float
    period: float
    may_tilt: bool
    scanned: np.ndarray  # The thumbnail at the last scan; infinite where that did not look.
    time: float = -math.inf
    full_time: float = -math.inf


class Scanner:
    """For one shot: frames of one size, without a cut."""

    def __init__(self, detector: Detector, pixels: np.ndarray, thumbnail: np.ndarray) -> None:
        self._detector = detector
        self._bands = [
            _Band(smallest, PERIODS[step], step < TILTED_BANDS, np.full_like(thumbnail, np.inf))
            for step, smallest in enumerate(detector.bands(*pixels.shape[:2]))
        ]

    def candidates(
        self,
        pixels: np.ndarray,
        thumbnail: np.ndarray,
        time: float,
        known: Sequence[Region],
        missing: bool,
    ) -> list[Region]:
        """Possible faces other than the `known` ones, from the bands whose turn it is."""
        due = [b for b in self._bands if time - b.time >= b.period / (HURRY if missing else 1)]
        if not due:
            return []
        cell = pixels.shape[1] / thumbnail.shape[1]
        pixels, covered = pixels.copy(), np.zeros(thumbnail.shape, np.uint8)
        for region in known:  # A cascade spends most of its time on faces: paint them out.
            _paint(pixels, region.centre, 0.45 * region.width)
            _paint(covered, region.centre / cell, 0.9 * region.width / cell)
        found = []
        for band in due:
            if time - band.full_time >= FULL_EVERY * band.period:
                band.scanned[:], band.full_time = np.inf, time
            changed = (np.abs(thumbnail - band.scanned) > CHANGE) & (covered == 0)
            band.scanned, band.time = np.where(covered, np.inf, thumbnail), time
            patches = cv2.medianBlur(changed.view(np.uint8), 3)  # Not specks or trembling edges.
            x, y, width, height = (cell * side for side in cv2.boundingRect(patches))
            if not width:
                continue
            margin = 1.5 * band.smallest  # The change may be only a part of the face.
            left, top = max(0, x - margin), max(0, y - margin)
            right = min(pixels.shape[1], x + width + margin)
            bottom = min(pixels.shape[0], y + height + margin)
            area = Region.of_box(left, top, right - left, bottom - top)
            for tilt in (0, *(self._detector.tilts if missing and band.may_tilt else ())):
                found += self._detector.candidates(pixels, area, band.smallest, tilt)
        return found


def _paint(image: np.ndarray, centre: complex, radius: float) -> None:
    middle = (round(centre.real), round(centre.imag))
    cv2.circle(image, middle, round(radius), (128, 128, 128), cv2.FILLED)
