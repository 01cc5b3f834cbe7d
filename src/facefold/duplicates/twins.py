"""Finding the copies within a data set, or between two."""

import hashlib
from typing import NamedTuple

import numpy as np

from facefold.duplicates.images import Samples, is_blank
from facefold.duplicates.pairs import Pair
from facefold.duplicates.search import near_pairs
from facefold.progress import SILENT, Progress


class Twins(NamedTuple):
    """Pairs of copies, as arrays of one length, sorted by `first` and then `second`."""

    first: np.ndarray
    second: np.ndarray
    similarity: np.ndarray  # float32: correlation of the aligned detail, 1 for identical samples
    mirrored: np.ndarray


def find_twins(
    faces: np.ndarray,
    others: np.ndarray | None = None,
    *,
    hints: tuple[np.ndarray, np.ndarray] | None = None,
    progress: Progress = SILENT,
) -> Twins:
    """Exact and near copies among `faces`, uint8 (N, T, S, S, C), which may be a memory map.

    Within one set `first < second`. A repeat of an identical sample is paired with its first
    occurrence alone, and that one stands for it in near pairs.

    With `others`, whose T, S and C may differ, `first` counts in `faces` and `second` in `others`.
    A repeat is then paired with the best twin of its first occurrence, so each row that has a twin
    in the other set appears.

    `hints` are pairs of rows, counted as in the result, that other evidence links, such as their
    names. They are compared in any case, and need only look alike.

    The pairs are linear in number: a sample is paired with its few nearest copies, and with more
    only to keep all its copies connected. Blank samples are twins of nothing.
    """
    samples = Samples(faces, others)
    original = _originals(samples, progress)
    repeats = np.flatnonzero((original >= 0) & (original != np.arange(len(samples))))
    identical = {(int(original[row]), int(row), False): 1.0 for row in repeats}
    hinted = np.empty((2, 0), int) if hints is None else np.array(hints, int)
    if others is None:
        distinct = np.flatnonzero(original == np.arange(len(samples)))
        return _table(near_pairs(samples, [distinct], original[hinted], progress) | identical, 0)

    # Identical samples of the two sets share an original, but each set needs one of its own.
    split = len(faces)
    local = original.copy()
    _, where, inverse = np.unique(original[split:], return_index=True, return_inverse=True)
    local[split:] = np.where(original[split:] < 0, -1, split + where[inverse])
    distinct = np.flatnonzero(local == np.arange(len(samples)))
    hinted[1] += split
    sets = [distinct[distinct < split], distinct[distinct >= split]]
    pairs = near_pairs(samples, sets, local[hinted], progress)
    pairs |= {pair: 1.0 for pair in identical if pair[0] < split <= pair[1]}
    return _table(_pair_repeats(pairs, local) | pairs, split)


def _originals(samples: Samples, progress: Progress) -> np.ndarray:
    """The first row identical to each row, or -1 for a blank one."""
    original = np.full(len(samples), -1)
    seen: dict[bytes, int] = {}
    for row in range(len(samples)):
        if not is_blank(samples[row][None])[0]:
            original[row] = seen.setdefault(hashlib.sha256(samples[row].tobytes()).digest(), row)
        progress.update("Finding exact copies", row + 1, len(samples))
    return original


def _pair_repeats(pairs: dict[Pair, float], original: np.ndarray) -> dict[Pair, float]:
    """A pair for each repeated row: the best one of its original."""
    best = {row: pair for pair in sorted(pairs, key=pairs.__getitem__) for row in pair[:2]}
    added = {}
    for row, source in enumerate(original.tolist()):
        if row != source and source in best:
            first, second, mirrored = pair = best[source]
            ends = (row, second) if source == first else (first, row)
            added[*ends, mirrored] = pairs[pair]
    return added


def _table(pairs: dict[Pair, float], offset: int) -> Twins:
    """Sorted arrays, with `offset` taken off the second rows."""
    # A symmetric image matches both ways round: keep the better, and on a tie the unmirrored.
    ranked = sorted(pairs, key=lambda pair: (pairs[pair], not pair[2]))
    kept = sorted({pair[:2]: pair for pair in ranked}.values())
    first, second, mirrored = np.array(kept, np.int64).reshape(-1, 3).T
    similarity = np.array([pairs[pair] for pair in kept], np.float32)
    return Twins(first.copy(), second - offset, similarity, mirrored.astype(bool))
