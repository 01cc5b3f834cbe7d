"""Work on many small items with every core, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count

from facefold.progress import Progress

T = TypeVar("T")


def map_spans(
    work: Callable[[slice], T],
    count: int,
    step: int,
    task: str,
    progress: Progress,
    threads: int | None = None,
) -> Iterator[T]:
    """`work` on each span of `step` out of `count` items, running only a little ahead."""
    threads = threads or cpu_count()
    pending: deque[tuple[int, Future[T]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, count, step):
            stop = min(start + step, count)
            pending.append((stop, pool.submit(work, slice(start, stop))))
            while len(pending) > (2 * threads if stop < count else 0):
                done, future = pending.popleft()
                yield future.result()
                progress.update(task, done, count)
