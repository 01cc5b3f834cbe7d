"""A Dask cluster as the place where joblib runs jobs. Imported only when one is named."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import Parallel, ParallelBackendBase, delayed

from facefold.errors import UserError
from facefold.evaluation.job import Answers, Job
from facefold.evaluation.worker import perform, software
from facefold.models.pickling import WorkPickler
from facefold.progress import Progress

try:
    from distributed import Client, Future, KilledWorker
except ImportError:
    raise UserError("FACEFOLD_SCHEDULER needs Dask; install facefold's extra `dask`.") from None


def run_on_cluster(
    address: str, jobs: Sequence[Job], most: int | None, progress: Progress
) -> list[Answers]:
    """Run at `most` so many tasks at a time, and give idle workers the trials of the searches."""
    (work := jobs[0].folder.parent.absolute()).mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(dir=work, ignore_cleanup_errors=True) as scratch,
        _connected(address) as client,
    ):
        parcels, setting = WorkPickler(Path(scratch)), (software(), Path.cwd(), Path(scratch))

        def run(calls: list[tuple[Any, ...]]) -> list[Any]:
            tasks = [delayed(perform)(parcels.dumps(call), *setting) for call in calls]
            return Parallel(backend=_Dask(client), batch_size=1, pre_dispatch=most or "all")(tasks)

        if not client.nthreads():
            progress.notice("Waiting for the Dask cluster's first worker.")
            client.wait_for_workers(1)
        searches = [job for job in jobs if job.trains_trials and not job.result.exists()]
        tried: set[tuple[int, tuple[int, ...]]] = set()
        while searches:
            workers = len(client.nthreads())
            if (width := min(workers, most or workers) // len(searches)) < 2:
                break
            ahead = run([(Job.rehearse, job) for job in searches])
            # A round that comes again has left nothing that this worker's hardware can use.
            rounds = {(n, tuple(trials[:width])) for n, trials in enumerate(ahead)} - tried
            calls = [(Job.rehearse, searches[n], t) for n, trials in sorted(rounds) for t in trials]
            if not calls:
                break
            run(calls)
            tried |= rounds
        return run([(Job.run, job) for job in jobs])


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            "No Dask scheduler answers at FACEFOLD_SCHEDULER; start one, or unset it to run here."
        ) from None
    with client:
        try:
            yield client
        except KilledWorker:
            raise UserError(
                "One fit has killed every Dask worker that took it; see the workers' logs, and "
                "give them more memory. Finished folds are kept."
            ) from None
        except CancelledError:
            raise UserError(
                "The Dask scheduler was lost; start it and run again. Finished folds are kept."
            ) from None


class _Dask(ParallelBackendBase):
    """joblib's own Dask backend never returns from a task that kills its workers, and runs tasks
    in the caller while a cluster has one thread."""

    supports_retrieve_callback = True

    def __init__(self, client: Client) -> None:
        super().__init__(nesting_level=0)
        self._client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # Anything but one. The scheduler decides how many run.

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future:
        future = self._client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> Any:
        return future.result()
