"""The process that logs: its settings while MLflow is in use, and whether it still lives."""

import json
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psutil

_FORCED = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "_MLFLOW_TELEMETRY_SESSION_ID": "",  # Its import then removes one that we inherited.
    "MLFLOW_MODEL_CATALOG_URI": "",  # Another request to the outside.
    "MLFLOW_CONFIGURE_LOGGING": "false",  # Or its import replaces the handlers of four loggers.
}
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # A later sync is the retry.
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "PGCONNECT_TIMEOUT": "10",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# A pooled connection would go on writing to a database that was deleted and made anew.
_FOR_A_FILE = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}
_LOGGERS = ("mlflow", "alembic")  # Their lines can quote the URI, password and all.

_lock = threading.Lock()
_undo = ExitStack()
_users = 0


@contextmanager
def mlflow_settings() -> Iterator[None]:
    """MLflow takes these only from the environment. The last thread to leave restores it."""
    global _users
    with _lock:
        if _users == 0:
            _apply()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _undo.close()


def _apply() -> None:
    is_file = (os.environ.get("MLFLOW_TRACKING_URI") or "sqlite").startswith("sqlite")
    defaults = _DEFAULTS | _FOR_A_FILE if is_file else _DEFAULTS
    unset = {name: value for name, value in defaults.items() if name not in os.environ}
    for name, value in (unset | _FORCED).items():
        if name in os.environ:
            _undo.callback(os.environ.update, {name: os.environ[name]})
        else:
            _undo.callback(os.environ.pop, name, None)
        os.environ[name] = value
    for logger in map(logging.getLogger, _LOGGERS):
        _undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)


def this_process() -> str:
    return json.dumps([socket.gethostname(), os.getpid(), _birth(psutil.Process())])


def has_died(process: str) -> bool:
    """Whether what `this_process` named is gone. Nothing is known of another machine's."""
    host, pid, birth = json.loads(process)
    if host != socket.gethostname():
        return False
    try:
        found = psutil.Process(pid)
        return found.status() == psutil.STATUS_ZOMBIE or abs(_birth(found) - birth) > 2
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def _birth(process: psutil.Process) -> int:
    """Tells a process from a later one with its number. From boot, as the clock may be set."""
    return round(process.create_time() - psutil.boot_time())
