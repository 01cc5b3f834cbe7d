"""Curves and paint. Points are complex numbers, x + iy."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from numpy.typing import ArrayLike

OVERSAMPLING = 3
SUBPIXEL_BITS = 4
_T = np.linspace(0, 1, 17)
_CIRCLE = np.exp(2j * np.pi * np.arange(32) / 32)


def curve(start: complex, middle: complex, end: complex) -> np.ndarray:
    """The parabola through three points."""
    return start + (end - start) * _T + (middle - (start + end) / 2) * 4 * _T * (1 - _T)


def bezier(start: complex, first: complex, second: complex, end: complex) -> np.ndarray:
    rest = 1 - _T
    return rest**3 * start + 3 * rest * _T * (rest * first + _T * second) + _T**3 * end


def ellipse(centre: complex, across: float, down: float | None = None) -> np.ndarray:
    return centre + _CIRCLE.real * across + 1j * _CIRCLE.imag * (down or across)


def between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The outline of the area between two curves that run the same way."""
    return np.concatenate([one, other[::-1]])


def mirrored(points: np.ndarray) -> np.ndarray:
    return -points.conj()


class Canvas:
    """A square image on which point z falls at pixel `origin + z * unit`."""

    def __init__(self, side: int, origin: complex, unit: complex) -> None:
        self._side = side
        self._pixels: np.ndarray = np.zeros((side * OVERSAMPLING, side * OVERSAMPLING, 3), np.uint8)
        self._origin, self._unit = origin * OVERSAMPLING - (0.5 + 0.5j), unit * OVERSAMPLING

    def flood(self, colour: ArrayLike) -> None:
        cv2.rectangle(self._pixels, (0, 0), self._pixels.shape[:2], _scalar(colour), cv2.FILLED)

    def fill(self, outline: np.ndarray, colour: ArrayLike) -> None:
        cv2.fillPoly(self._pixels, [self._fixed(outline)], _scalar(colour), shift=SUBPIXEL_BITS)

    def stroke(self, line: np.ndarray, width: float, colour: ArrayLike, taper: float = 0.7) -> None:
        """A brush stroke, thinner by `taper` at its ends."""
        along = np.gradient(line)
        swell = 1 - taper * np.linspace(-1, 1, len(line)) ** 2
        half = 0.5j * width * swell * along / np.abs(along)
        self.fill(between(line + half, line - half), colour)

    def soften(self, radius: float) -> None:
        kernel = (2 * round(radius * abs(self._unit)) + 1,) * 2
        self._pixels = cv2.blur(cv2.blur(self._pixels, kernel), kernel)

    @contextmanager
    def inside(self, outline: np.ndarray) -> Iterator[None]:
        """Of what is painted meanwhile, keep only what lies within `outline`."""
        before = self._pixels.copy()
        yield
        mask = np.zeros(before.shape[:2], np.uint8)
        cv2.fillPoly(mask, [self._fixed(outline)], (1,), shift=SUBPIXEL_BITS)
        self._pixels = cv2.copyTo(self._pixels, mask, before)

    def finish(self) -> np.ndarray:
        return cv2.resize(self._pixels, (self._side,) * 2, interpolation=cv2.INTER_AREA)

    def _fixed(self, points: np.ndarray) -> np.ndarray:
        scaled = (self._origin + points * self._unit) * 2**SUBPIXEL_BITS
        return scaled.view(float).reshape(-1, 2).round().astype(np.int32)


def _scalar(colour: ArrayLike) -> list[float]:
    return np.asarray(colour, float).tolist()
