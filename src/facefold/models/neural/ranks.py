"""The processes that share one training. The caller is the first, and starts the others.

Lightning's launchers would run the user's whole command again in each, or lose the callbacks
through which a search hears each epoch.
"""

import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import torch

from facefold.errors import UserError
from facefold.models.pickling import WorkPickler
from facefold.networks.gpus import chosen_gpus
from facefold.networks.hardware import best_device, torch_threads


def environment(pl: ModuleType, rank: int) -> Any:
    """Tells Lightning which process it is in, whatever SLURM or torchrun have left around."""
    base: Any = import_module(f"{pl.__name__}.plugins.environments").LightningEnvironment

    class Rank(base):
        creates_processes_externally = True

        def local_rank(self) -> int:
            return rank

        def node_rank(self) -> int:
            return 0

    return Rank()


@contextmanager
def other_ranks(count: int, work: Callable[[int], Any]) -> Iterator[None]:
    """While the block lasts, `work(rank)` runs in processes 1 to `count - 1`."""
    if count == 1:
        yield
        return
    if best_device().type != "cpu" and count > (gpus := len(chosen_gpus()) or 1):
        raise UserError(f"training.devices is {count}, but the GPUs at hand are {gpus}; lower it.")
    threads = max(1, torch.get_num_threads() // count)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        (folder / "work").write_bytes(WorkPickler(folder).dumps((work, count, threads)))
        others = {rank: stack.enter_context(_started(folder, rank)) for rank in range(1, count)}
        for rank, process in others.items():  # Joining would wait long for one that never comes.
            while not (folder / f"{rank}.ready").exists():
                _check(folder, rank, process, seconds=0.1)
        with _joined(folder, 0, count), torch_threads(threads):
            try:
                yield
            except RuntimeError:  # How torch tells of a lost peer, among other things.
                for rank, process in others.items():
                    _check(folder, rank, process, seconds=2)
                raise


@contextmanager
def _started(folder: Path, rank: int) -> Iterator["subprocess.Popen[bytes]"]:
    program = f"from {__name__} import follow; follow()"
    command = [sys.executable, "-P", "-c", program, str(folder), str(rank)]
    # It must find a user's modules wherever this process does, or in the workspace.
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join([*sys.path, str(Path.cwd())])}
    with (
        (folder / f"{rank}.log").open("wb") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=variables
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _check(folder: Path, rank: int, process: "subprocess.Popen[bytes]", seconds: float) -> None:
    with suppress(subprocess.TimeoutExpired):
        if not (status := process.wait(seconds)):
            return
        said = (folder / f"{rank}.log").read_text(errors="replace").strip().rpartition("\n")[2]
        cause = said if status > 0 else f"signal {-status}"
        raise UserError(f"Process {rank + 1} of the training ended ({cause}); run again to resume.")


@contextmanager
def _joined(folder: Path, rank: int, count: int) -> Iterator[None]:
    """They meet in a file and talk on loopback, so no port can clash or be reached from outside."""
    names = {"GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"} - os.environ.keys()
    os.environ.update(dict.fromkeys(names, socket.if_indextoname(1)))
    if cuda := best_device().type == "cuda":
        torch.cuda.set_device(best_device(rank))
    store = torch.distributed.FileStore(str(folder / "meeting"), count)
    backend = "nccl" if cuda else "gloo"
    torch.distributed.init_process_group(backend, store=store, rank=rank, world_size=count)
    try:
        yield
    except BaseException:
        if group := torch.distributed.group.WORLD:
            group.abort()  # Or NCCL would wait for the others.
        raise
    finally:
        torch.distributed.destroy_process_group()
        for name in names:
            del os.environ[name]


def follow() -> None:
    """The program of every process but the first."""

    def end_with_the_first() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=end_with_the_first, daemon=True).start()
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    work, count, threads = pickle.loads((folder / "work").read_bytes())
    (folder / f"{rank}.ready").touch()
    with _joined(folder, rank, count), torch_threads(threads):
        work(rank)
