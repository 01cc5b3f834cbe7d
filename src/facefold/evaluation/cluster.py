"""A Dask cluster as the place where joblib runs fits. Imported only when one is named."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import Parallel, ParallelBackendBase, delayed

from facefold.cache import cache_folder
from facefold.devices import device_choice
from facefold.errors import UserError
from facefold.evaluation.fit import Fit
from facefold.evaluation.scheduling import Call, train_trials_ahead
from facefold.evaluation.worker import device, perform, software
from facefold.models.pickling import WorkPickler
from facefold.progress import Progress

try:
    from distributed import Client, Future, KilledWorker
except ImportError:
    raise UserError("FACEFOLD_SCHEDULER needs Dask; install facefold's extra `dask`.") from None


def device_of_workers(address: str, progress: Progress) -> str:
    """Any worker's. A fit refuses to run on another kind."""
    with _connected(address, progress) as client:
        return client.submit(device, _asked(), pure=False).result()


def run_on_cluster(address: str, fits: Sequence[Fit], most: int | None, progress: Progress) -> None:
    """Run at `most` so many tasks at a time, and give idle workers the trials of the searches."""
    with (
        TemporaryDirectory(dir=cache_folder(), ignore_cleanup_errors=True) as scratch,
        _connected(address, progress) as client,
    ):
        pickler = WorkPickler(Path(scratch))
        setting = software(), Path.cwd(), Path(scratch), _asked()

        def run(calls: list[Call]) -> list[Any]:
            tasks = [delayed(perform)(pickler.dumps(call), *setting) for call in calls]
            return Parallel(backend=_Dask(client), batch_size=1, pre_dispatch=most or "all")(tasks)

        def workers() -> int:
            return min(len(client.nthreads()), most or 2**31)

        train_trials_ahead(fits, run, workers)
        run([(Fit.run, fit) for fit in fits])


def _asked() -> str | None:
    """The device, unless that is left to each worker."""
    choice = device_choice()
    return None if choice.kind == "auto" else str(choice)


@contextmanager
def _connected(address: str, progress: Progress) -> Iterator[Client]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            "No Dask scheduler answers at FACEFOLD_SCHEDULER; start one, or unset it to run here."
        ) from None
    with client:
        try:
            if not client.nthreads():
                progress.notice("Waiting for the Dask cluster's first worker.")
                client.wait_for_workers(1)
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
