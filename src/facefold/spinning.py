"""OpenMP's threads spin while they wait for each other, which is fastest on idle cores. On busy
ones a thread spins its turn away for one that is not running, and a training all but stops.

GNU OpenMP reads its policy once, as it loads, and a program may have imported torch before us. But
it also gives up spinning for as long as it has more threads than there are cores. So a team of
sleeping threads is kept while the cores are busy. The working team, and so any result, is the same.
"""

import ctypes
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from facefold.affinity import apart_once_busy
from facefold.parallel import alongside

_LOOK_SECONDS = 0.2
_WAITED_SHARE = 0.1  # Of that time, spent by our threads in the queue for a core.
_PREEMPTIONS = 4  # In that time. Waking on an idle core counts as queueing too, but has none.
_PROCESS = Path("/proc/self")


@contextmanager
def spinning_only_when_idle(threads: int | None = None, apart: bool = False) -> Iterator[None]:
    """For work on `threads`, or on all cores. It acts on Linux, where torch and scikit-learn
    bring GNU OpenMP. `apart` also gives each of the `threads` its own cores under load."""
    if threads == 1 or not (_PROCESS / "schedstat").exists():
        yield
        return
    with alongside(partial(_watch, apart=threads if apart else None)):
        yield


def _watch(finished: threading.Event, apart: int | None) -> None:
    looks = _are_cores_busy(finished)
    if apart:
        looks = apart_once_busy(looks, apart)

    def keep_team() -> None:
        start_sleeping_team()
        for is_busy in looks:
            if not is_busy:
                return

    for is_busy in looks:
        if is_busy:
            leader = threading.Thread(target=keep_team, daemon=True)
            leader.start()
            leader.join()


def start_sleeping_team() -> None:
    """In each loaded copy of GNU OpenMP. A team lasts as long as the thread that started it."""
    size = len(os.sched_getaffinity(0)) + 1  # It counts the cores that we may use, not the host's.
    maps = os.fsdecode((_PROCESS / "maps").read_bytes())
    for path in set(re.findall(r" (/.*/libgomp[^/\n]*)$", maps, re.MULTILINE)):
        with suppress(OSError):  # It was deleted after it was loaded.
            library = ctypes.CDLL(path)
            library.GOMP_parallel(library.omp_get_thread_num, None, size, 0)


def _are_cores_busy(finished: threading.Event) -> Iterator[bool]:
    """An answer for each `_LOOK_SECONDS`, until `finished`."""
    before = _hindrance()
    while not finished.wait(_LOOK_SECONDS):
        now = _hindrance()
        waited, preemptions = now[0] - before[0], now[1] - before[1]
        yield waited > _WAITED_SHARE * _LOOK_SECONDS and preemptions >= _PREEMPTIONS
        before = now


def _hindrance() -> tuple[float, int]:
    """The seconds that this process's threads have queued, and how often they lost a core."""
    import resource  # Windows lacks it.

    nanoseconds = 0
    for thread in (_PROCESS / "task").iterdir():
        with suppress(OSError):  # It has just ended.
            nanoseconds += int((thread / "schedstat").read_bytes().split()[1])
    return nanoseconds / 1e9, resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw
