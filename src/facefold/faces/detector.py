"""What all detectors share: a coarse search for candidates, then a close look at each.

The close look always sees the face level and at one size, whatever the image. That makes boxes
and eyes repeatable, rejects false candidates, and is all that following a known face costs.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Self

import numpy as np

from facefold.faces.crop import Face
from facefold.faces.region import Region

BAND = 3  # One scan covers face sizes up to this many times its smallest.
SAME_FACE = 0.4  # Regions whose centres are fewer widths apart than this hold one face.
TILTED_BANDS = 2  # The third costs eight times as much as these together: it is scanned upright.
MORE_LOOKS = 3


class Detector(ABC):
    """Finds faces in uint8 (H, W, 3) RGB or (H, W) grey images, from any number of threads."""

    name: str
    window: int  # Pixels that a face needs in a scan.
    smallest: int  # Pixels of the smallest face that is worth a scan.
    sure: float  # A score that needs no second sighting in video.
    tilts: tuple[float, ...] = ()  # Degrees at which to look again, where upright finds nothing.
    _seeks_small = True

    @abstractmethod
    def scan(self, pixels: np.ndarray) -> list[Region]:
        """Candidates of about `window` to `BAND * window` pixels."""

    @abstractmethod
    def examine(self, pixels: np.ndarray, region: Region) -> Face | None:
        """The face of about the place, size and roll of `region`, if there is one."""

    def detect(self, pixels: np.ndarray) -> list[Face]:
        """All faces, largest first."""
        return sorted(chain.from_iterable(self._sweep(pixels)), key=lambda face: -face.box[2])

    def largest(self, pixels: np.ndarray) -> Face | None:
        """Much cheaper than `detect`, as it seeks small faces only where there is no large one."""
        return next((faces[0] for faces in self._sweep(pixels) if faces), None)

    def for_portraits(self) -> Self:
        """One that seeks faces only down to a third of the shorter side."""
        detector = copy.copy(self)
        detector._seeks_small = False
        return detector

    def confirm(self, pixels: np.ndarray, candidates: Iterable[Region]) -> list[Face]:
        """The candidates that are faces, largest first."""
        faces: list[Face] = []
        for region in candidates:
            known = any(region.distance(face.region()) < SAME_FACE for face in faces)
            face = None if known else self.examine(pixels, region)
            if face and (face := self.upright(pixels, self._refined(pixels, face))):
                faces.append(face)
        return _distinct(faces)

    def upright(self, pixels: np.ndarray, face: Face) -> Face | None:
        """The face the right way up, for a detector that may take a turned one for upright."""
        return face

    def near(self, pixels: np.ndarray, region: Region) -> Face | None:
        """`examine`, allowing that the head has tilted."""
        looks = (self.examine(pixels, region.adjusted(degrees=tilt)) for tilt in (0, *self.tilts))
        return next(filter(None, looks), None)

    def bands(self, height: int, width: int) -> list[float]:
        """The smallest face, in pixels, of each scan that an image of this size needs."""
        sizes = (min(height, width) / BAND**step for step in (1, 2, 3))
        return [max(size, self.smallest) for size in sizes if size * BAND > 1.2 * self.smallest]

    def candidates(
        self, pixels: np.ndarray, area: Region, smallest: float, tilt: float = 0
    ) -> list[Region]:
        """One scan of `area`, reduced so that a face of `smallest` pixels fills the window."""
        zoom = self.window / smallest
        rim = 0.6 * self.window  # A face that touches the edge needs some surroundings.
        columns, rows = (math.ceil(area.width * zoom * side + rim) for side in (1, area.aspect))
        view = Region(area.centre, columns / zoom, rows / columns).adjusted(degrees=tilt)
        return [view.place(hit, columns) for hit in self.scan(view.cut(pixels, columns, rows))]

    def _refined(self, pixels: np.ndarray, face: Face) -> Face:
        """Further looks take out what is left of the candidate's error in size and roll."""
        for _ in range(MORE_LOOKS):
            region = face.region()
            face = self.examine(pixels, region) or face
            if abs(face.region().across / region.across - 1) < 0.03:
                break
        return face

    def _sweep(self, pixels: np.ndarray) -> Iterator[list[Face]]:
        """The faces of each band of sizes, from large to small. A face that two bands see keeps
        its first box, so that `detect` and `largest` agree on it."""
        known: list[Region] = []

        def is_new(region: Region) -> bool:
            return all(region.distance(other) >= SAME_FACE for other in known)

        height, width = pixels.shape[:2]
        whole = Region.of_box(0, 0, width, height)
        bands = self.bands(height, width)
        for step, smallest in enumerate(bands if self._seeks_small else bands[:1]):
            tilts = (0, *self.tilts) if step < TILTED_BANDS else (0,)
            scans = (self.candidates(pixels, whole, smallest, tilt) for tilt in tilts)
            faces = self.confirm(pixels, filter(is_new, chain.from_iterable(scans)))
            faces = [face for face in faces if is_new(face.region(False))]
            known += [face.region(False) for face in faces]
            yield faces


class WholeImage(Detector):
    """For images that are face crops already."""

    name = "none"

    def scan(self, pixels: np.ndarray) -> list[Region]:
        return [Region.of_box(0, 0, pixels.shape[1], pixels.shape[0])]

    def examine(self, pixels: np.ndarray, region: Region) -> Face:
        return Face((0.0, 0.0, float(pixels.shape[1]), float(pixels.shape[0])), None, 1.0)

    def _sweep(self, pixels: np.ndarray) -> Iterator[list[Face]]:
        yield [self.examine(pixels, region) for region in self.scan(pixels)]


def _distinct(faces: Iterable[Face]) -> list[Face]:
    """Largest first, without second sightings of a face or 'faces' inside a larger one."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.box[2]):
        if all(face.region(False).distance(other.region(False)) >= SAME_FACE for other in kept):
            kept.append(face)
    return kept
