"""What a worker does with a task: make itself like the process that sent it, then run it."""

import os
import pickle
import threading
from contextlib import chdir, suppress
from functools import cache
from getpass import getuser
from itertools import count
from pathlib import Path
from socket import gethostname
from tempfile import gettempdir
from typing import Any

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from facefold.errors import UserError
from facefold.evaluation.provenance import library_versions
from facefold.files import value_digest
from facefold.models.registry import ADAPTER_MODULES
from facefold.sources import code_digest

_ONE_FIT = threading.Lock()  # A process has one random generator and one working directory.


@cache
def software() -> dict[str, str]:
    """Records state the sender's software, so a worker's must be the same."""
    modules = ("evaluation.fit", *ADAPTER_MODULES)
    digests = [code_digest(f"facefold.{module}") for module in modules]
    return {**library_versions(), "facefold": value_digest(digests)}


def device(wanted: int) -> str:
    from facefold.networks.hardware import best_device, describe

    _take_gpus(wanted)
    return describe(best_device())


def run_pickled(call: bytes, directory: Path, on_cluster: bool = False) -> Any:
    """`call` holds a method of Fit, a fit, and the method's arguments."""
    with _ONE_FIT, chdir(directory):
        method, fit, *arguments = pickle.loads(call)
        wanted = fit.estimator.devices
        if on_cluster and wanted and (own := device(wanted)) != fit.device:
            raise UserError(
                f"The worker on {gethostname()} has {own}, but another has {fit.device}; "
                "a record's fits share one kind of device, so stop one of them."
            )
        with threadpool_limits(fit.threads):
            return method(fit, *arguments)


def perform(call: bytes, expected: dict[str, str], directory: Path, scratch: Path) -> Any:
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
    return run_pickled(call, directory, on_cluster=True)


def _take_gpus(wanted: int) -> None:
    """Where workers see the same GPUs, each puts its own first, before CUDA reads the list."""
    import torch

    if not torch.cuda.is_initialized() and (total := torch.cuda.device_count()) > wanted:
        os.environ["CUDA_VISIBLE_DEVICES"] = own_first(_given_gpus(total), wanted * seat()[0])


@cache
def _given_gpus(total: int) -> list[str]:
    given = os.environ.get("CUDA_VISIBLE_DEVICES")
    return given.split(",") if given else list(map(str, range(total)))


def own_first(gpus: list[str], place: int) -> str:
    place %= len(gpus)
    return ",".join(gpus[place:] + gpus[:place])


@cache
def seat() -> tuple[int, FileLock]:
    """The lowest number that no living worker of this machine holds, and the hold on it."""
    numbers = count()
    while True:
        number = next(numbers)
        name = f"facefold-{getuser()}-{gethostname()}-{number}.lock"
        lock = FileLock(Path(gettempdir(), name), thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return number, lock
