"""Finds the eyes within a face, with OpenCV's eye cascade."""

import cmath
import math

import numpy as np

from facefold.faces.cascade import Cascade
from facefold.faces.crop import EYE_DISTANCE, EYE_OFFSETS, Eyes, adjust_eyes
from facefold.faces.region import Region

SHIFT, SCALE = 0.025 + 0.032j, 0.964  # To the centres of dlib's eye landmarks, on the London set.
SMALLEST_FACE = 32  # Pixels. In less, eyes are found so roughly that aligning on them does harm.


class EyeFinder:
    def __init__(self) -> None:
        self._cascade = Cascade("eye")

    def find(self, pixels: np.ndarray, crop: Region) -> Eyes | None:
        """Each eye is sought only near its place in `crop`, which rules out brows and nostrils."""
        if crop.width < SMALLEST_FACE:
            return None
        centres = []
        for offset in EYE_OFFSETS:
            eye, votes = self._cascade.vote(pixels, crop.adjusted(offset, 0.42), 44, 20, 34)
            if votes < 2:
                return None
            centres.append(eye.centre)
        left, right = adjust_eyes((centres[0], centres[1]), SHIFT, SCALE)
        span, roll = cmath.polar((right - left) / (EYE_DISTANCE * crop.across))
        return (left, right) if 0.77 < span < 1.25 and abs(roll) < math.radians(22) else None
