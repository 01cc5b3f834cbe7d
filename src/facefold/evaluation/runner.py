"""Running fits side by side without oversubscribing the cores, and watching their curves."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from facefold.evaluation.fit import Fit
from facefold.evaluation.local import run_here
from facefold.files import read_json
from facefold.models.estimator import Estimator
from facefold.parallel import alongside
from facefold.progress import SILENT, Progress

if TYPE_CHECKING:
    from facefold.tracking import OnEpoch


def device_for(estimator: Estimator, progress: Progress) -> str:
    """Where its fits will run: here, or on a cluster's workers."""
    if estimator.devices and (scheduler := os.environ.get("FACEFOLD_SCHEDULER")):
        from facefold.evaluation.cluster import device_of_workers

        return device_of_workers(scheduler, progress)
    return estimator.device()


def run_fits(
    fits: Sequence[Fit],
    workers: int | None = None,
    task: str = "Fitting",
    progress: Progress = SILENT,
    on_epoch: "OnEpoch" = lambda seed, fold, epoch: None,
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
            run_here(pending, workers, progress)


@contextmanager
def _every_second(look: Callable[[], None]) -> Iterator[None]:
    def watch(finished: threading.Event) -> None:
        while not finished.wait(1):
            look()

    look()
    with alongside(watch):
        yield
    look()
