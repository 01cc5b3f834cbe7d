"""Whether two look-alikes are one photograph."""

from typing import NamedTuple

import numpy as np

from facefold.duplicates.align import align, blur, detail, inner, overlay
from facefold.duplicates.images import is_flat, thumbnail
from facefold.duplicates.residual import differences, quantile

SAME_SCENE = 0.88  # The similarity below which two images are unrelated.


class Match(NamedTuple):
    """What two aligned samples have in common. `differences` explains the measures."""

    similarity: float
    mismatch: float = np.inf
    motion: float = np.inf
    drift: float = np.inf
    turned: bool = False  # One is turned, zoomed or mirrored as a whole.

    @property
    def is_retake(self) -> bool:
        """The same scene, in which something has plainly moved."""
        return self.similarity >= SAME_SCENE and self.mismatch > 0.06 and self.motion > 0.08

    @property
    def is_alike(self) -> bool:
        """As close as copies from the web are, which a still sitter's shots can be too."""
        return self.similarity >= 0.93 and not self.is_retake

    @property
    def is_faithful(self) -> bool:
        """Closer than two shots come: partly untouched, or a little noisy with nothing moved."""
        unmoved = self.mismatch < 0.07 and self.motion < 0.01
        return self.is_alike and (self.mismatch < 0.02 or unmoved)

    @property
    def is_augmented(self) -> bool:
        """They differ by noise alone. Noise can hide a still sitter's motion, but such a sitter
        does not turn, so a turned pair may be much noisier."""
        if self.turned:
            return self.similarity >= 0.9 and self.drift < 0.16
        return self.is_alike and self.drift < 0.11 and self.mismatch < 0.1

    @property
    def is_certain(self) -> bool:
        """A copy even in a studio set."""
        return self.is_faithful or self.is_augmented


def compare_clips(first: np.ndarray, second: np.ndarray, turned: bool = False) -> Match:
    """Compare two samples, uint8 (T, S, S, C), at the same moments.

    Takes often begin alike, so the verdict is that of the worst frame; from four frames up, that
    of the second worst, as a detector can slip once. Where one sample has more frames, each of
    the other's is matched with the best from its stretch of time.
    """
    short, long = sorted((first, second), key=len)
    spared = int(len(short) >= 4)
    matches = []
    # Takes differ most in the middle, so starting there ends most comparisons early.
    for moment in sorted(range(len(short)), key=lambda moment: abs(moment - len(short) // 2)):
        if is_flat(short[moment]):
            continue
        start, stop = moment * len(long) / len(short), (moment + 1) * len(long) / len(short)
        stretch = long[int(start) : int(np.ceil(stop))]
        found = [_compare(short[moment], frame)._replace(turned=turned) for frame in stretch]
        matches.append(max(found, key=_rank))
        if sum(not match.is_alike for match in matches) > spared:
            break
    return sorted(matches, key=_rank)[: spared + 1][-1] if matches else Match(0)


def _rank(match: Match) -> tuple[bool, bool, float]:
    return match.is_certain, match.is_alike, match.similarity


def _compare(first: np.ndarray, second: np.ndarray) -> Match:
    small = thumbnail(first), thumbnail(second)
    if (warp := align(*small)) is None:
        return Match(0)
    a, b = inner(detail(small[0])), overlay(detail(small[1]), warp)
    # The median of local correlations overlooks a watermark on less than half the face.
    # Flat regions, such as a backdrop, say nothing either way.
    energies = blur(a * a, 2.5), blur(b * b, 2.5)
    informative = np.maximum(*energies) >= 1e-3 * np.maximum(*energies).mean()
    local = blur(a * b, 2.5) / np.sqrt(energies[0] * energies[1] + 1e-12)
    similarity = min(quantile(local[informative], 0.5), 1)
    if similarity < SAME_SCENE:
        return Match(similarity)
    return Match(similarity, *differences(first, second, warp))
