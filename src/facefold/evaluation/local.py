"""Running fits side by side on this machine, without oversubscribing its cores or its GPUs."""

import os
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

from facefold.devices import Choice, device_choice
from facefold.errors import UserError, first_line
from facefold.evaluation.fit import Fit
from facefold.evaluation.scheduling import (
    Call,
    fits_at_once,
    is_shortage,
    places_here,
    train_trials_ahead,
)
from facefold.evaluation.worker import release_gpu_memory, run_pickled, start
from facefold.models.pickling import WorkPickler
from facefold.progress import Progress
from facefold.search.study import POPULATION


def run_here(fits: Sequence[Fit], workers: int | None, progress: Progress) -> None:
    first = fits[0]
    size = first.estimator.devices
    if size and first.device.startswith("cuda"):
        places = places_here(size)
        workers = workers or (len(places) if size > 1 else _sharing_gpus(first, len(places)))
        run_on_gpus(fits, places, workers, progress)
        return
    if workers is None:
        on_cpu = first.device.startswith("cpu")
        workers = max(1, cpu_count() // max(first.threads, size)) if on_cpu else 1
    _run([(Fit.run, fit) for fit in fits], [device_choice()], min(workers, len(fits)))


def run_on_gpus(
    fits: Sequence[Fit], places: Sequence[Choice], workers: int, progress: Progress
) -> None:
    """Workers take `places` in turn, and share the trials of a search if there are few fits.

    What a fit needs shows only as it runs. If memory runs out, half as many go on from their
    checkpoints, down to one.
    """
    while pending := [fit for fit in fits if not fit.is_finished]:
        workers = min(workers, len(pending) * (POPULATION if pending[0].trains_trials else 1))
        release_gpu_memory()
        try:
            _search_and_fit(pending, places, workers)
        except (RuntimeError, UserError) as error:
            was_killed = isinstance(error, TerminatedWorkerError)  # As by a lack of memory.
            if not (was_killed or is_shortage(error)):
                raise
            if workers == 1:
                raise UserError(
                    "The GPU is busy or has too little memory for one fit; lower training.batch "
                    "or input.size, or choose another device. Finished folds are kept. "
                    f"({first_line(error)})"
                ) from error
            workers = _fewer(workers, len(places))
            progress.notice(f"Memory ran out; going on with {workers} at a time.")


def _search_and_fit(fits: Sequence[Fit], places: Sequence[Choice], workers: int) -> None:
    def run(calls: list[Call]) -> list[Any]:
        return _run(calls, places, workers)

    train_trials_ahead(fits, run, lambda: workers)
    run([(Fit.run, fit) for fit in fits])


def _fewer(workers: int, places: int) -> int:
    """Half as many in each place, and from one in each, one in all."""
    return max(1, workers // places // 2) * places if workers > places else 1


def _sharing_gpus(fit: Fit, gpus: int) -> int:
    from facefold.networks.gpus import chosen_gpus

    data, host = fit.development.features.values.nbytes, psutil.virtual_memory().available
    return fits_at_once(gpus, chosen_gpus()[0].memory, data, cpu_count(), host)


def _run(calls: list[Call], places: Sequence[Choice], workers: int) -> list[Any]:
    fit = calls[0][1]
    with fit.limit_pools():
        if workers == 1 or fit.estimator.shares_process:
            tasks = (delayed(method)(*arguments) for method, *arguments in calls)
            return Parallel(workers, "threading", batch_size=1)(tasks)
        # joblib keeps its processes for the next call with these arguments. If it kept only some
        # of those on several GPUs, they would be spread unevenly.
        seats = list(islice(cycle(places), workers if len(places) > 1 else 1))
        processes = parallel_config(
            "loky",
            inner_max_num_threads=fit.threads,
            initializer=start,
            initargs=(os.getpid(), seats, fit.trains_trials and seats[0].kind == "cuda"),
        )
        # Windows cannot delete a file that is still mapped.
        with processes, TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            pickler = WorkPickler(Path(scratch))
            tasks = (delayed(run_pickled)(pickler.dumps(call), Path.cwd()) for call in calls)
            return Parallel(workers, batch_size=1)(tasks)
