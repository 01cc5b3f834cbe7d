"""Whether two look-alikes are one photograph."""

from typing import NamedTuple

import numpy as np

from facefold.duplicates.align import align, blur, detail, inner, overlay
from facefold.duplicates.pictures import thumbnail


class Match(NamedTuple):
    """What two aligned samples have in common."""

    similarity: float

    @property
    def is_alike(self) -> bool:
        return self.similarity >= 0.93

    @property
    def is_faithful(self) -> bool:
        return self.similarity >= 0.998

    @property
    def is_retake(self) -> bool:
        return 0.9 <= self.similarity < 0.93


def compare_clips(first: np.ndarray, second: np.ndarray) -> Match:
    """The worst match of two clips' frames."""
    return min(_compare(thumbnail(a), thumbnail(b)) for a, b in zip(first, second, strict=False))


def _compare(first: np.ndarray, second: np.ndarray) -> Match:
    if (warp := align(first, second)) is None:
        return Match(0)
    a, b = inner(detail(first)), overlay(detail(second), warp)
    local = blur(a * b, 2.5) / np.sqrt(blur(a * a, 2.5) * blur(b * b, 2.5) + 1e-9)
    return Match(float(np.median(local)))
