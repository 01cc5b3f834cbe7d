"""The common crop: the framing of FER-2013's images, which every detector is calibrated to."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from facefold.faces.region import Region

Point = tuple[float, float]
Eyes = tuple[complex, complex]

# Where the eyes lie in FER-2013's training images, as fractions of the side.
EYE_HEIGHT = 0.395
EYE_DISTANCE = 0.37
EYE_OFFSETS = tuple(complex(side * EYE_DISTANCE / 2, EYE_HEIGHT - 0.5) for side in (-1, 1))


@dataclass(frozen=True)
class Face:
    box: tuple[float, float, float, float]  # x, y, width and height of the common crop, upright.
    eyes: tuple[Point, Point] | None  # First the eye on the left of an upright image.
    score: float  # From 0 to 1; comparable only within one detector.

    @classmethod
    def at(cls, region: Region, eyes: Eyes | None, score: float) -> "Face":
        side = region.width
        box = (region.centre.real - side / 2, region.centre.imag - side / 2, side, side)
        points = eyes and ((eyes[0].real, eyes[0].imag), (eyes[1].real, eyes[1].imag))
        return cls(box, points, score)

    @classmethod
    def filling(cls, region: Region, score: float) -> "Face":
        """The face whose aligned crop is `region`."""
        left, right = (region.point(offset) for offset in EYE_OFFSETS)
        return cls.at(region, (left, right), score)

    def region(self, align: bool = True) -> Region:
        """What `crop_face` cuts out."""
        box = Region.of_box(*self.box)
        if self.eyes is None:
            return box
        left, right = (complex(*eye) for eye in self.eyes)
        if not align:
            return box.adjusted(degrees=90 * quarter_turns(right - left))
        distance = abs(right - left)
        # Eyes draw together as the head turns; the box keeps the crop from zooming in with them.
        side = max(distance / EYE_DISTANCE, 0.9 * box.width)
        on_eyes = Region((left + right) / 2, (right - left) / distance * side)
        return on_eyes.adjusted(shift=(0.5 - EYE_HEIGHT) * 1j)


def quarter_turns(across: complex) -> int:
    """How far a face lies on its side or head. Up to 60 degrees, a head is merely tilted."""
    degrees = math.degrees(cmath.phase(across))
    return round(degrees / 90) if abs(degrees) > 60 else 0


def adjust_eyes(eyes: Eyes, shift: complex, scale: float) -> Eyes:
    """Calibrate a detector's eyes; `shift` counts in distances between them."""
    line = Region((eyes[0] + eyes[1]) / 2, eyes[1] - eyes[0]).adjusted(shift, scale)
    return line.point(-0.5), line.point(0.5)


def crop_face(pixels: np.ndarray, face: Face, size: int, align: bool = True) -> np.ndarray:
    """The common crop of `face`: uint8 (H, W[, 3]) to (size, size[, 3]).

    With `align` it is levelled, scaled and centred on the eyes. A face without eyes keeps its box.
    """
    return face.region(align).cut(pixels, size, samples=64)
