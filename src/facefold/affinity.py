"""Keeping a training's threads on different cores of a busy Linux machine.

oneDNN's kernels for AVX-512 spin at barriers of their own, whatever OpenMP does. Under load, Linux
often wakes a thread on the core of the one that woke it, and each barrier then costs a time slice.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil

_BUSY_LOOKS = 3  # Fewer in a row may be a passing load.
_WORKING_MILLISECONDS = 50  # Over those looks.


def apart_once_busy(looks: Iterator[bool], count: int) -> Iterator[bool]:
    """The same answers to whether the cores are busy. Once they stay so while `count` threads
    work, those are kept apart until the answers end."""
    busy_looks, before = 0, _work_done()
    for is_busy in looks:
        yield is_busy
        busy_looks += is_busy
        if is_busy and busy_looks < _BUSY_LOOKS:
            continue
        now = _work_done()
        busiest = (now - before).most_common(count)
        working = [thread for thread, work in busiest if work >= _WORKING_MILLISECONDS]
        if is_busy and len(working) == count:
            with _kept_apart(working):
                yield from looks
            return
        busy_looks, before = 0, now


@contextmanager
def _kept_apart(threads: Sequence[int]) -> Iterator[None]:
    """Deal out the cores that the caller may use among `threads`, which are Linux's thread ids."""
    cores = sorted(os.sched_getaffinity(0))
    shares = [set(cores[first :: len(threads)]) for first in range(len(threads))]
    before = {thread: _cores_of(thread) for thread in _work_done()}
    for thread, share in zip(threads, shares, strict=True):
        if share and before.get(thread) == set(cores):  # Otherwise the user has placed it.
            _move(thread, share)
    try:
        yield
    finally:
        for thread in _work_done():  # A new one has inherited the share of its starter.
            if _cores_of(thread) in shares:
                _move(thread, before.get(thread) or set(cores))


def _work_done() -> Counter[int]:
    """Each thread's milliseconds."""
    return Counter({each.id: round(1000 * each.user_time) for each in psutil.Process().threads()})


def _cores_of(thread: int) -> set[int] | None:
    with suppress(OSError):  # It has just ended.
        return os.sched_getaffinity(thread)
    return None


def _move(thread: int, cores: set[int]) -> None:
    with suppress(OSError):
        os.sched_setaffinity(thread, cores)
