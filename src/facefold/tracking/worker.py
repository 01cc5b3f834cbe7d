"""A process that holds MLflow's client for a SQLite file.

Importing MLflow takes longer than a small study does. Here it takes another core, and its lock on
the interpreter holds up no training. Every call is waited for, so the process never has work left.
"""

import atexit
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from tempfile import gettempdir
from typing import Any, TypeVar

from facefold.tracking.process import mlflow_settings

T = TypeVar("T")


class _Worker:
    """It ends when its input does, and so with this process, even after `kill -9`."""

    def __init__(self) -> None:
        # -P: a file in the working directory must not pass for a library.
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        self.process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.owner = os.getpid()  # A fork inherits the pipes, and would take others' answers.
        self.has_answered = False

    def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        request = pickle.dumps((function, arguments))
        try:
            self.process.stdin.write(request)
            self.process.stdin.flush()
            result, error = pickle.load(self.process.stdout)
        except BaseException:  # After Ctrl-C, its answer would be taken for the next call's.
            stop()
            raise
        if error:
            raise error
        return result


class CallError(Exception):
    """What a call raised in the worker. Not every library's error survives pickling."""

    def __init__(self, kind: str, text: str) -> None:
        self.kind, self.text = kind, text

    def __str__(self) -> str:
        return self.text


_lock = threading.RLock()
_worker: _Worker | None = None


def start() -> None:
    """Returns at once. The process stays for later calls, as an import would."""
    global _worker
    with _lock, suppress(OSError):
        if _worker is None and "mlflow" not in sys.modules:
            _worker = _Worker()


def inherit() -> None:
    """In a fork whose parent makes no calls, and has no other fork at work."""
    if _worker:
        _worker.owner = os.getpid()
        atexit.unregister(stop)  # It is for the next fork too.


@atexit.register
def stop() -> None:
    global _worker
    if _worker and _worker.owner == os.getpid():
        process, _worker = _worker.process, None
        with suppress(OSError), process:
            process.kill()


def run(function: Callable[..., T], *arguments: Any) -> T:
    """In the worker if one has been started and lives, and otherwise here."""
    with _lock:
        if _worker and _worker.owner == os.getpid() and not _worker.has_answered:
            with suppress(OSError, EOFError):
                _worker.ask(os.getpid)
                _worker.has_answered = True
        if _worker and _worker.owner == os.getpid():
            return _worker.ask(function, *arguments)
    return function(*arguments)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # An interrupted run is still to be logged.
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints is no answer.
    os.chdir(gettempdir())  # The caller may move on, and delete the folder that it was in.
    with mlflow_settings():
        _load()
        while requests.peek(1):
            answer: tuple[Any, CallError | None]
            try:
                function, arguments = pickle.load(requests)
                answer = function(*arguments), None
            except Exception as error:
                answer = None, CallError(type(error).__name__, str(error))
            pickle.dump(answer, answers)
            answers.flush()
    os._exit(0)  # Unloading the libraries would take a core for a while.


def _load() -> None:
    from facefold.tracking.database import empty_database

    gc.disable()
    # MLflow's client does without these, but imports them if it can.
    sys.modules.update(dict.fromkeys(("pandas", "scipy")))  # type: ignore[arg-type]
    import mlflow.store.tracking.sqlalchemy_store  # noqa: F401
    from sqlalchemy.orm import configure_mappers

    configure_mappers()
    empty_database()
    gc.freeze()
    gc.enable()
