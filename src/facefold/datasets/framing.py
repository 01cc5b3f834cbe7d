"""Telling a studio set whose missed faces are profiles, and not faces far from the camera.

Seeking small faces costs five times as much as finding a large one. In a set such as KDEF, two
photos in five would pay that for nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MOST_PROBED = 64
_EVIDENCE = 12  # Photos with a large face, and as many in which the whole search finds none.
_LARGE = 0.42  # Of the shorter side: well above the least that the short search finds.


class Framing(NamedTuple):
    """What the whole search found in one photo."""

    shape: tuple[int, ...]
    face_width: float | None


def portrait_shape(search: Callable[[int], Framing | None], count: int) -> tuple[int, ...] | None:
    """The one shape of a random sample of the photos, if it shows large faces and misses only.

    `search` takes a number below `count`, and gives None for a file that cannot be read.
    """
    shapes, large, missed = set(), 0, 0
    for number in np.random.default_rng(0).permutation(count)[:_MOST_PROBED].tolist():
        if (framing := search(number)) is None:
            continue
        shapes.add(framing.shape)
        if framing.face_width is None:
            missed += 1
        elif framing.face_width >= _LARGE * min(framing.shape):
            large += 1
        else:
            return None
        if len(shapes) > 1 or (large == _EVIDENCE and not missed):
            return None  # Without misses there is nothing to save.
        if min(large, missed) == _EVIDENCE:
            return framing.shape
    return None
