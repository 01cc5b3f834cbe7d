"""Finding the copies within a data set, or between two."""

import hashlib
from collections import Counter
from typing import NamedTuple

import numpy as np

from facefold.duplicates import descriptor
from facefold.duplicates.compare import Match, compare_clips
from facefold.duplicates.groups import connected_groups
from facefold.duplicates.index import Index
from facefold.duplicates.pictures import is_blank, thumbnail
from facefold.progress import SILENT, Progress

NEIGHBOURS = 4
# In a small set we can afford to look past a sitter's retakes, which outrank a re-cropped copy.
SMALL_SET, SMALL_SET_NEIGHBOURS = 1000, 8  # In frames, and neighbours.
MIN_COSINE = 0.68  # Of two codes, for their pictures to be compared.
MIN_NEAREST_COSINE = 0.6  # The same, for a picture's nearest neighbour.
STUDIO_SHARE = 0.25  # A set in which more of the samples have a retake is a studio set.

Pair = tuple[int, int, bool]  # Two rows, and whether one is mirrored.


class Twins(NamedTuple):
    """Pairs of copies, as arrays of one length, sorted by `first` and then `second`."""

    first: np.ndarray
    second: np.ndarray
    similarity: np.ndarray  # float32: correlation of the aligned detail, 1 for identical samples
    mirrored: np.ndarray


def find_twins(
    faces: np.ndarray, others: np.ndarray | None = None, *, progress: Progress = SILENT
) -> Twins:
    """Exact and near copies among `faces`, uint8 (N, T, S, S, C), which may be a memory map.

    Within one set `first < second`. A repeat of an identical sample is paired with its first
    occurrence alone, and that one stands for it in near pairs.

    With `others`, whose T, S and C may differ, `first` counts in `faces` and `second` in `others`.
    A repeat is then paired with the best twin of its first occurrence, so each row that has a twin
    in the other set appears.

    The pairs are linear in number: a sample is paired with its few nearest copies, and with more
    only to keep all its copies connected. Blank samples are twins of nothing.
    """
    samples = _Samples(faces, others)
    original = _originals(samples, progress)
    repeats = np.flatnonzero((original >= 0) & (original != np.arange(len(samples))))
    identical = {(int(original[row]), int(row), False): 1.0 for row in repeats}
    if others is None:
        distinct = np.flatnonzero(original == np.arange(len(samples)))
        return _table(_near_pairs(samples, [distinct], progress) | identical, 0)

    # Identical samples of the two sets share an original, but each set needs one of its own.
    split = len(faces)
    local = original.copy()
    _, where, inverse = np.unique(original[split:], return_index=True, return_inverse=True)
    local[split:] = np.where(original[split:] < 0, -1, split + where[inverse])
    distinct = np.flatnonzero(local == np.arange(len(samples)))
    pairs = _near_pairs(
        samples, [distinct[distinct < split], distinct[distinct >= split]], progress
    )
    pairs |= {pair: 1.0 for pair in identical if pair[0] < split <= pair[1]}
    return _table(_pair_repeats(pairs, local) | pairs, split)


class _Samples:
    """The rows of `faces`, then those of `others`, without copying either."""

    def __init__(self, faces: np.ndarray, others: np.ndarray | None) -> None:
        self.faces = np.asarray(faces)
        self.others = self.faces[:0] if others is None else np.asarray(others)
        for crops in (self.faces, self.others):
            if crops.dtype != np.uint8 or crops.ndim != 5 or crops.shape[-1] not in (1, 3):
                raise ValueError(
                    f"expected uint8 (N, T, S, S, 1 or 3), got {crops.dtype} {crops.shape}"
                )

    def __len__(self) -> int:
        return len(self.faces) + len(self.others)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.faces[row] if row < len(self.faces) else self.others[row - len(self.faces)]


def _originals(samples: _Samples, progress: Progress) -> np.ndarray:
    """The first row identical to each row, or -1 for a blank one."""
    original = np.full(len(samples), -1)
    seen: dict[bytes, int] = {}
    for row in range(len(samples)):
        if not is_blank(samples[row][None])[0]:
            original[row] = seen.setdefault(hashlib.sha256(samples[row].tobytes()).digest(), row)
        progress.update("Finding exact copies", row + 1, len(samples))
    return original


def _codes(samples: _Samples, rows: np.ndarray, progress: Progress) -> np.ndarray:
    """A code for each sample, from the mean descriptor of its frames. Zero outside `rows`."""
    descriptors = np.empty((len(rows), descriptor.SIZE), np.float32)
    for done, row in enumerate(rows):
        frames = [descriptor.describe(thumbnail(frame)) for frame in samples[row]]
        descriptors[done] = sum(frames) / len(frames)
        progress.update("Describing faces", done + 1, len(rows))
    codes = np.zeros((len(samples), descriptor.SIZE), np.int8)
    codes[rows] = descriptor.encode(descriptors)
    return codes


def _near_pairs(samples: _Samples, sets: list[np.ndarray], progress: Progress) -> dict[Pair, float]:
    """The similarity of the copies within one set of rows, or between two."""
    if not all(map(len, sets)):
        return {}
    rows = np.concatenate(sets)
    codes = _codes(samples, rows, progress)
    indexes = [Index(codes[targets]) for targets in sets]
    matches: dict[Pair, Match] = {}
    groups = np.arange(len(samples))
    searching = rows
    small = sum(len(samples[row]) for row in rows) <= SMALL_SET
    count = SMALL_SET_NEIGHBOURS if small else NEIGHBOURS
    while True:
        candidates: set[Pair] = set()
        for queries, targets, index in zip(reversed(sets), sets, indexes, strict=True):
            if len(asking := np.intersect1d(queries, searching)):
                views = descriptor.both_ways(codes[asking])
                found = index.search(views, count, groups[asking], groups[targets])
                candidates |= _candidates(asking, targets, *found)
        new = sorted(candidates - matches.keys())
        for done, (first, second, mirrored) in enumerate(new, 1):
            other = samples[second][:, :, ::-1] if mirrored else samples[second]
            matches[first, second, mirrored] = compare_clips(samples[first], other)
            progress.update("Comparing look-alikes", done, len(new))
        copies = _copies(matches, len(rows))
        # A picture's copies may fill its list of neighbours and hide more: look past its group.
        ends = np.array([pair[:2] for pair in copies], int).reshape(-1, 2)
        merged = connected_groups(len(samples), *ends.T)
        crowded = np.bincount(ends.ravel(), minlength=len(samples)) >= NEIGHBOURS
        searching = np.flatnonzero(crowded & np.isin(merged, merged[merged != groups]))
        groups = merged
        if not len(searching):
            return copies


def _candidates(
    queries: np.ndarray,
    targets: np.ndarray,
    found: np.ndarray,
    cosines: np.ndarray,
    mirrored: np.ndarray,
) -> set[Pair]:
    """The pairs in the result of a search whose codes are near enough to compare the pictures."""
    near = cosines >= MIN_COSINE
    near[:, 0] = cosines[:, 0] >= MIN_NEAREST_COSINE
    ends = np.sort([queries[near.nonzero()[0]], targets[found[near]]], axis=0)
    return set(zip(*ends.tolist(), (mirrored[near] > 0).tolist(), strict=True))


def _copies(matches: dict[Pair, Match], count: int) -> dict[Pair, float]:
    """The matches that are copies, among `count` samples.

    Two shots of a sitter who holds still differ less than two copies from the web do. So only a
    faithful copy counts in a studio set, or for a sample half of whose look-alikes are retakes.
    """
    retakes = Counter(row for pair, match in matches.items() if match.is_retake for row in pair[:2])
    alike = Counter(row for pair, match in matches.items() if match.is_alike for row in pair[:2])
    studio = len(retakes) > STUDIO_SHARE * count
    retaken = {row for row in retakes if retakes[row] >= alike[row]}
    return {
        pair: match.similarity
        for pair, match in matches.items()
        if match.is_faithful or (match.is_alike and not studio and retaken.isdisjoint(pair[:2]))
    }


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
    # A symmetric picture matches both ways round: keep the better, and on a tie the unmirrored.
    ranked = sorted(pairs, key=lambda pair: (pairs[pair], not pair[2]))
    kept = sorted({pair[:2]: pair for pair in ranked}.values())
    first, second, mirrored = np.array(kept, np.int64).reshape(-1, 3).T
    similarity = np.array([pairs[pair] for pair in kept], np.float32)
    return Twins(first.copy(), second - offset, similarity, mirrored.astype(bool))
