"""Running jobs side by side without oversubscribing the cores, and watching their curves."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from facefold.evaluation.job import Answers, Job
from facefold.files import read_json
from facefold.orphans import end_with_parent
from facefold.progress import Progress

OnEpoch = Callable[[int, str, dict[str, float]], None]  # Seed, fold, and the epoch's figures.


def threads_for(jobs: int) -> int:
    """Threads a fit. Results depend on it, so it must not depend on the number of workers."""
    return max(1, cpu_count() // jobs)


def run_jobs(
    jobs: Sequence[Job], workers: int | None, task: str, progress: Progress, on_epoch: OnEpoch
) -> list[Answers]:
    recipe = jobs[0].recipe
    if recipe.model.is_svm:
        from facefold.models.svm import uses_gram

        if uses_gram(features := jobs[0].development.features):
            _ = features.gram  # Once, with every core, before the folds ask for it.

    epochs = 1 if recipe.model.is_svm else recipe.training.epochs
    done = [0] * len(jobs)

    def look() -> None:
        for number, job in enumerate(jobs):
            if done[number] < epochs and job.live_curve.exists():
                for epoch in read_json(job.live_curve):
                    if epoch["epoch"] > done[number]:
                        done[number] = epoch["epoch"]
                        on_epoch(job.seed, job.fold, epoch)
            if job.result.exists():
                done[number] = epochs
        progress.update(task, sum(done), len(jobs) * epochs)

    with _every_second(look):
        if scheduler := os.environ.get("FACEFOLD_SCHEDULER"):
            from facefold.evaluation.cluster import run_on_cluster

            return run_on_cluster(scheduler, jobs, workers, progress)
        return _run_here(jobs, workers)


def _run_here(jobs: Sequence[Job], workers: int | None) -> list[Answers]:
    recipe = jobs[0].recipe
    cores = threads = jobs[0].threads
    if recipe.model.is_svm:
        # libsvm and BLAS release the GIL, and threads share the Gram matrix.
        backend = parallel_config("threading")
    else:
        from facefold.networks.hardware import best_device

        if best_device().type != "cpu":
            workers = workers or 1
        cores = max(threads, recipe.training.devices)
        backend = parallel_config(
            "loky",
            inner_max_num_threads=threads,
            initializer=end_with_parent,
            initargs=(os.getpid(),),
        )
    workers = min(len(jobs), workers or max(1, cpu_count() // cores))
    with backend, threadpool_limits(threads):
        return Parallel(workers, batch_size=1)(delayed(job.run)() for job in jobs)


@contextmanager
def _every_second(look: Callable[[], None]) -> Iterator[None]:
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(1):
            look()

    look()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
    look()
