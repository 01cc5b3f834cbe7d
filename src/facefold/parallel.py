"""Work on many small items with several cores, in order and in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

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
    from joblib import cpu_count  # A tenth of a second, which one photo should not wait for.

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


@contextmanager
def alongside(watch: Callable[[threading.Event], None]) -> Iterator[None]:
    """`watch` runs in another thread during the block. It must return once its event is set."""
    finished = threading.Event()
    watcher = threading.Thread(target=watch, args=(finished,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def ahead(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """The same items, produced in another thread up to `depth` before they are wanted."""
    with ThreadPoolExecutor(1) as producer:
        pending = deque(producer.submit(next, items, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(producer.submit(next, items, None))
            yield item
