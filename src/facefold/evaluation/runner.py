"""Running fits side by side without oversubscribing the cores, and watching their curves."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from facefold.evaluation.fit import Fit
from facefold.evaluation.worker import run_pickled
from facefold.files import read_json
from facefold.models.estimator import Estimator
from facefold.models.pickling import WorkPickler
from facefold.orphans import end_with_parent
from facefold.progress import SILENT, Progress
from facefold.tracking import OnEpoch


def device_for(estimator: Estimator, progress: Progress) -> str:
    """Where its fits will run: here, or on a cluster's workers."""
    if estimator.devices and (scheduler := os.environ.get("FACEFOLD_SCHEDULER")):
        from facefold.evaluation.cluster import device_of_workers

        return device_of_workers(scheduler, estimator.devices, progress)
    return estimator.device()


def run_fits(
    fits: Sequence[Fit],
    workers: int | None = None,
    task: str = "Fitting",
    progress: Progress = SILENT,
    on_epoch: OnEpoch = lambda seed, fold, epoch: None,
) -> None:
    """Run those of `fits` that are not finished."""
    pending = list({fit.folder: fit for fit in fits if not fit.is_finished}.values())
    if len(pending) < len(fits):
        progress.notice(f"{task}: {len(pending)} of {len(fits)} fits to run; the rest are kept.")
    if not pending:
        return
    estimator = pending[0].estimator
    estimator.prepare(pending[0].development.features)  # Once, with every core.
    steps = max(1, estimator.epochs)
    done = [0] * len(pending)

    def look() -> None:
        for number, fit in enumerate(pending):
            with suppress(FileNotFoundError):  # There is no curve before or after a training.
                for epoch in read_json(fit.live_curve):
                    if epoch["epoch"] > done[number]:
                        done[number] = min(epoch["epoch"], steps)
                        on_epoch(fit.seed, fit.fold, epoch)
            if fit.is_finished:
                done[number] = steps
        progress.update(task, sum(done), len(pending) * steps)

    with _every_second(look):
        if scheduler := os.environ.get("FACEFOLD_SCHEDULER"):
            from facefold.evaluation.cluster import run_on_cluster

            run_on_cluster(scheduler, pending, workers, progress)
        else:
            _run_here(pending, workers)


def _run_here(fits: Sequence[Fit], workers: int | None) -> None:
    estimator, threads = fits[0].estimator, fits[0].threads
    if workers is None:
        on_gpu = not fits[0].device.startswith("cpu")
        workers = 1 if on_gpu else max(1, cpu_count() // max(threads, estimator.devices))
    workers = min(workers, len(fits))
    with threadpool_limits(threads):
        if workers == 1 or estimator.shares_process:
            Parallel(workers, "threading", batch_size=1)(delayed(fit.run)() for fit in fits)
            return
        processes = parallel_config(
            "loky",
            inner_max_num_threads=threads,
            initializer=end_with_parent,
            initargs=(os.getpid(),),
        )
        with processes, TemporaryDirectory() as scratch:
            pickler = WorkPickler(Path(scratch))
            calls = (pickler.dumps((Fit.run, fit)) for fit in fits)
            Parallel(workers, batch_size=1)(delayed(run_pickled)(c, Path.cwd()) for c in calls)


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
