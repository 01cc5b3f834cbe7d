"""Comparing many pairs. A comparison is so much Python that only two threads gain, and so processes
share any work that repays their start."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from facefold.duplicates import pose
from facefold.duplicates.compare import Match, compare_clips
from facefold.orphans import start_pooled_worker
from facefold.progress import Progress

Pair = tuple[int, int, bool]  # Two rows, and whether one is mirrored.

_TRIAL_SECONDS = 0.2  # Spent here, to learn what a pair costs.
_SHARE_SECONDS = 1.5  # The least work that repays the start of a process.
_BATCH_SECONDS = 0.1


class Comparison(NamedTuple):
    """Two samples as they are, or with `poses` each in its window."""

    first: np.ndarray
    second: np.ndarray
    mirrored: bool
    poses: np.ndarray | None = None

    def match(self) -> Match:
        first, second, turned = self.first, self.second, False
        if self.poses is not None:
            first, second = pose.cut(first, self.poses[0]), pose.cut(second, self.poses[1])
            turned = self.mirrored or pose.differ(*self.poses)
        return compare_clips(first, second[:, :, ::-1] if self.mirrored else second, turned)


def compare_pairs(
    comparison: Callable[[Pair], Comparison], pairs: Sequence[Pair], task: str, progress: Progress
) -> dict[Pair, Match]:
    matches: dict[Pair, Match] = {}
    for pair, match in zip(pairs, _matches(comparison, pairs), strict=True):
        matches[pair] = match
        progress.update(task, len(matches), len(pairs))
    return matches


def _matches(comparison: Callable[[Pair], Comparison], pairs: Sequence[Pair]) -> Iterator[Match]:
    from joblib import Parallel, cpu_count, delayed, parallel_config

    started, done = time.thread_time(), 0
    while done < len(pairs) and time.thread_time() - started < _TRIAL_SECONDS:
        yield comparison(pairs[done]).match()
        done += 1
    if done == len(pairs):
        return
    rest, each = pairs[done:], _TRIAL_SECONDS / max(done, 1)
    workers = min(cpu_count(), int(len(rest) * each / _SHARE_SECONDS))
    step = max(1, round(_BATCH_SECONDS / each))
    batches = (list(map(comparison, rest[n : n + step])) for n in range(0, len(rest), step))
    if workers < 2:
        workers, backend = min(cpu_count(), 2), parallel_config("threading")
    else:
        backend = parallel_config(
            "loky", inner_max_num_threads=1, initializer=_start, initargs=(os.getpid(),)
        )
    with backend:
        parallel = Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)
        results = parallel(map(delayed(_match_all), batches))
    yield from chain.from_iterable(results)


def _start(parent: int) -> None:
    start_pooled_worker(parent)
    cv2.setNumThreads(1)


def _match_all(comparisons: list[Comparison]) -> list[Match]:
    return [comparison.match() for comparison in comparisons]
