"""An orphan of `kill -9` would train on beside the next run, and write into its folders."""

import os
import threading
import time
from contextlib import suppress
from tempfile import gettempdir

import psutil


def end_with_parent(parent: int) -> None:
    """`parent` started this process, itself or through a shell."""

    def descends() -> bool:
        return os.getppid() == parent or psutil.Process(os.getppid()).ppid() == parent

    def watch() -> None:
        # A process that was orphaned as it started has a foster parent from another session.
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            while descends() and os.getsid(parent) == os.getsid(0):
                time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # Elsewhere a process keeps the number of its dead parent.
        threading.Thread(target=watch, daemon=True).start()


def start_pooled_worker(parent: int) -> None:
    """It serves later calls too, by when the folder that it was started in may be deleted."""
    end_with_parent(parent)
    os.chdir(gettempdir())


def end_with_dvc() -> None:
    if dvc := dvc_process():
        end_with_parent(dvc.pid)


def dvc_process() -> psutil.Process | None:
    """Bash gives way to a stage's command, but Debian's sh stays between it and DVC."""
    parent = psutil.Process().parent()
    if parent and "facefold stage" in " ".join(parent.cmdline()):
        return parent.parent()
    return parent
