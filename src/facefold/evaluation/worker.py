"""What a worker does with a task: make itself like the process that sent it, then run it."""

import gc
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path
from socket import gethostname
from tempfile import gettempdir
from typing import Any

import psutil
from filelock import FileLock, Timeout

from facefold.devices import VARIABLE, Choice, computing_on
from facefold.errors import UserError
from facefold.evaluation.fit import Fit
from facefold.evaluation.provenance import library_versions
from facefold.evaluation.scheduling import places_here
from facefold.files import value_digest
from facefold.models.registry import ADAPTER_MODULES
from facefold.orphans import start_pooled_worker
from facefold.sources import code_digest

_ONE_FIT = threading.Lock()  # A process has one random generator and one working directory.


@cache
def software() -> dict[str, str]:
    """Records state the sender's software, so a worker's must be the same."""
    modules = ("evaluation.fit", *ADAPTER_MODULES)
    digests = [code_digest(f"facefold.{module}") for module in modules]
    return {**library_versions(), "facefold": value_digest(digests)}


def start(parent: int, places: Sequence[Choice], shares_trials: bool) -> None:
    """A worker of this machine keeps to one place, as it would take memory in each that it used."""
    start_pooled_worker(parent)
    os.environ[VARIABLE] = str(_own(places))
    if shares_trials:  # Or round after round would wait for some worker to load it.
        import_module("facefold.models.neural.training")


def run_pickled(call: bytes, directory: Path) -> Any:
    """`call` holds a method of Fit, a fit, and the method's arguments."""
    with _one_task(directory):
        return _run(*pickle.loads(call))


def device(asked: str | None) -> str:
    """What a Dask worker would train on. Its GPUs are all of one model."""
    from facefold.networks.hardware import best_device, describe

    with _ONE_FIT, computing_on(asked):
        return describe(best_device())


def perform(
    call: bytes, expected: dict[str, str], directory: Path, scratch: Path, asked: str | None = None
) -> Any:
    """`run_pickled` on a Dask worker, which may be set up otherwise than the sender."""
    if other := [name for name in expected if software().get(name) != expected[name]]:
        raise UserError(
            f"The worker on {gethostname()} runs another {', '.join(other)}; "
            "start the workers again, from the environment that you use here."
        )
    for folder in (directory, scratch):
        if not folder.is_dir():
            raise UserError(
                f"The worker on {gethostname()} cannot see {folder}; keep the workspace and "
                "its cache on a file system that the workers share."
            )
    with _one_task(directory), computing_on(asked):
        return _run_on_own_gpus(*pickle.loads(call))


def release_gpu_memory() -> None:
    """torch keeps what it has freed, which other processes then lack."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        gc.collect()  # A Trainer and the data that it was fed are a cycle.
        torch.cuda.empty_cache()


@contextmanager
def _one_task(directory: Path) -> Iterator[None]:
    with _ONE_FIT, chdir(directory):
        yield
        release_gpu_memory()


def _run(method: Callable[..., Any], fit: Fit, *arguments: Any) -> Any:
    with fit.limit_pools():
        return method(fit, *arguments)


def _run_on_own_gpus(method: Callable[..., Any], fit: Fit, *arguments: Any) -> Any:
    wanted = fit.estimator.devices
    with computing_on(_own(places_here(wanted)) if wanted else None):
        if wanted and (own := fit.estimator.device()) != fit.device:
            raise UserError(
                f"The worker on {gethostname()} has {own}, but another has {fit.device}; "
                "a record's fits share one kind of device, so stop one of them."
            )
        return _run(method, fit, *arguments)


def _own(places: Sequence[Choice]) -> Choice:
    """Workers that see the same GPUs take them in turn."""
    return places[seat()[0] % len(places)] if len(places) > 1 else places[0]


@cache
def seat() -> tuple[int, FileLock]:
    """The lowest number that no living worker of this machine holds, and the hold on it."""
    # `getpass` fails for a user without a name, as in many containers.
    owner = value_digest([psutil.Process().username(), gethostname()])[:16]
    numbers = count()
    while True:
        number = next(numbers)
        lock = FileLock(Path(gettempdir(), f"facefold-{owner}-{number}.lock"), thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return number, lock
