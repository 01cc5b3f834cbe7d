"""The search for near copies: among the images as they are, and again in a common pose."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from facefold.duplicates import descriptor, pose
from facefold.duplicates.compare import SAME_SCENE, Match
from facefold.duplicates.groups import connected_groups
from facefold.duplicates.images import Samples, thumbnail
from facefold.duplicates.index import Index
from facefold.duplicates.pairs import Comparison, Pair, compare_pairs
from facefold.parallel import map_spans
from facefold.progress import Progress

NEIGHBOURS, POSED_NEIGHBOURS = 4, 2
# In a small set we can afford to look past a sitter's retakes, which outrank a re-cropped copy.
SMALL_SET, SMALL_SET_NEIGHBOURS = 1000, 8  # In frames, and neighbours.
MIN_COSINE = 0.68  # Of two codes, for their images to be compared.
MIN_NEAREST_COSINE = 0.6  # The same, for an image's nearest neighbour.
MIN_HINTED_SIMILARITY = 0.8
PLAIN_DRIFT = 0.3  # A pair that shows more as it is has moved, in any pose.
CHUNK = 256  # Frames described at once.
STUDIO_SHARE = 0.25  # A set in which more of the samples have a retake is a studio set.


def near_pairs(
    samples: Samples, sets: list[np.ndarray], hints: np.ndarray, progress: Progress
) -> dict[Pair, float]:
    """The similarity of the copies within one set of rows, or between two. `hints` is (2, n)."""
    from threadpoolctl import threadpool_limits  # Its import changes the environment.

    if not all(map(len, sets)):
        return {}
    # Its products are so small that BLAS's threads would mostly spin, waiting for each other.
    with threadpool_limits(1, "blas"):
        return _near_pairs(samples, sets, hints, progress)


def _near_pairs(
    samples: Samples, sets: list[np.ndarray], hints: np.ndarray, progress: Progress
) -> dict[Pair, float]:
    codes, posed_codes, poses = _describe(samples, np.concatenate(sets), progress)
    search = _Search(samples, sets, progress)

    def as_they_are(pair: Pair) -> Comparison:
        return Comparison(samples[pair[0]], samples[pair[1]], pair[2])

    def in_one_pose(pair: Pair) -> Comparison:
        return as_they_are(pair)._replace(poses=poses[list(pair[:2])])

    small = sum(len(samples[row]) for rows in sets for row in rows) <= SMALL_SET
    count = SMALL_SET_NEIGHBOURS if small else NEIGHBOURS
    search.run(codes, as_they_are, count, MIN_NEAREST_COSINE)
    search.run(posed_codes, in_one_pose, POSED_NEIGHBOURS, MIN_COSINE)

    found = {pair[:2] for pair in search.copies}
    pairs = {(min(pair), max(pair)) for pair in hints.T.tolist()}
    pairs = {pair for pair in pairs if 0 <= pair[0] < pair[1]} - found
    hinted = [(*pair, _looks_mirrored(posed_codes, *pair)) for pair in sorted(pairs)]
    matches = compare_pairs(in_one_pose, hinted, "Comparing samples of one name", progress)
    for pair, match in matches.items():
        if match.similarity >= MIN_HINTED_SIMILARITY:
            search.copies[pair] = match.similarity
    return search.copies


class _Search:
    """What has been compared and found so far."""

    def __init__(self, samples: Samples, sets: list[np.ndarray], progress: Progress) -> None:
        self.sets, self.progress = sets, progress
        self.groups = np.arange(len(samples))
        self.matches: dict[Pair, Match] = {}
        self.copies: dict[Pair, float] = {}

    def run(
        self,
        codes: np.ndarray,
        compare: Callable[[Pair], Comparison],
        count: int,
        nearest_cosine: float,
    ) -> None:
        """Compare each row with its `count` nearest by `codes`, outside its group of copies."""
        indexes = [Index(codes[targets]) for targets in self.sets]
        earlier = dict(self.copies)
        settled = {pair for pair, match in self.matches.items() if _has_moved(match)}
        searching = rows = np.concatenate(self.sets)
        while len(searching):
            candidates: set[Pair] = set()
            for own, targets, index in zip(reversed(self.sets), self.sets, indexes, strict=True):
                if len(queries := np.intersect1d(own, searching)):
                    views = descriptor.both_ways(codes[queries])
                    found = index.search(views, count, self.groups[queries], self.groups[targets])
                    candidates |= _candidates(queries, targets, *found, nearest_cosine)
            new = sorted(candidates - settled)
            self.matches |= compare_pairs(compare, new, "Comparing look-alikes", self.progress)
            settled.update(new)
            self.copies = _copies(self.matches, len(rows)) | earlier
            searching = self._regroup(min(count, NEIGHBOURS))

    def _regroup(self, many: int) -> np.ndarray:
        """Join the groups. Returns the rows whose copies may have hidden more by filling their
        list of neighbours."""
        ends = np.array([pair[:2] for pair in self.copies], int).reshape(-1, 2)
        before, self.groups = self.groups, connected_groups(len(self.groups), *ends.T)
        crowded = np.bincount(ends.ravel(), minlength=len(before)) >= many
        return np.flatnonzero(crowded & np.isin(self.groups, self.groups[self.groups != before]))


def _looks_mirrored(codes: np.ndarray, first: int, second: int) -> bool:
    return bool((descriptor.both_ways(codes[[first]])[0] @ codes[second].astype(int)).argmax())


def _has_moved(match: Match) -> bool:
    return match.similarity >= SAME_SCENE and match.drift > PLAIN_DRIFT


def _describe(
    samples: Samples, rows: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's code, the code of its window, and the window's pose. Zero outside `rows`.

    A code is that of the mean descriptor of the frames. The pose is that of the middle frame.
    """
    examples = [samples[row] for row in np.random.default_rng(0).permutation(rows)[: pose.EXAMPLES]]
    poser = pose.Poser(np.array([thumbnail(clip[len(clip) // 2]) for clip in examples]))
    poses = np.zeros((len(samples), 2), complex)
    descriptors = np.empty((2, len(rows), descriptor.SIZE), np.float32)
    step = max(1, CHUNK // len(samples[rows[0]]))

    def work(span: slice) -> None:
        part = rows[span]
        lengths = np.array([len(samples[row]) for row in part])
        starts = lengths.cumsum() - lengths
        frames = np.array([thumbnail(frame) for row in part for frame in samples[row]])
        poses[part] = poser(frames[starts + lengths // 2])
        both = descriptor.describe(frames), pose.describe(frames, poses[part].repeat(lengths, 0))
        descriptors[:, span] = np.add.reduceat(both, starts, 1) / lengths[:, None]

    list(map_spans(work, len(rows), step, "Describing faces", progress))
    codes = np.zeros((2, len(samples), descriptor.SIZE), np.int8)
    codes[:, rows] = [descriptor.encode(each) for each in descriptors]
    return codes[0], codes[1], poses


def _candidates(
    queries: np.ndarray,
    targets: np.ndarray,
    found: np.ndarray,
    cosines: np.ndarray,
    mirrored: np.ndarray,
    nearest_cosine: float,
) -> set[Pair]:
    """The pairs in the result of a search whose codes are near enough to compare the images."""
    near = cosines >= MIN_COSINE
    near[:, 0] = cosines[:, 0] >= nearest_cosine
    ends = np.sort([queries[near.nonzero()[0]], targets[found[near]]], axis=0)
    return set(zip(*ends.tolist(), (mirrored[near] > 0).tolist(), strict=True))


def _copies(matches: dict[Pair, Match], count: int) -> dict[Pair, float]:
    """The matches that are copies, among `count` samples.

    Two shots of a sitter who holds still differ less than two copies from the web do. So only a
    certain copy counts in a studio set, or for a sample half of whose look-alikes are retakes.
    """
    retakes = Counter(row for pair, match in matches.items() if match.is_retake for row in pair[:2])
    alike = Counter(row for pair, match in matches.items() if match.is_alike for row in pair[:2])
    studio = len(retakes) > STUDIO_SHARE * count
    retaken = {row for row in retakes if retakes[row] >= alike[row]}
    return {
        pair: match.similarity
        for pair, match in matches.items()
        if match.is_certain or (match.is_alike and not studio and retaken.isdisjoint(pair[:2]))
    }
