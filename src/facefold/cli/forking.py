"""DVC starts a process for each stage, and each would import the same libraries for seconds.

On Linux, the first stage leaves a server behind that imports them once. Each later stage's command
hands its arguments and streams to a fresh fork of the server, and waits. The server runs no stage
itself, so none sees what another did. It ends with DVC.
"""

import atexit
import gc
import hashlib
import json
import os
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from facefold.orphans import dvc_process, end_with_dvc

_IDLE_SECONDS = 60  # Then it frees its memory for what must be a long stage of the user's.
_STREAMS = (0, 1, 2)


def run_stage(command: Callable[[], None]) -> None:
    """`command` reads `sys.argv`, and ends with SystemExit."""
    succeeded = threading.Event()
    atexit.register(_skip_unloading, succeeded)  # Before the libraries' own, so that it runs last.
    _enter_stage()
    try:
        command()
    except SystemExit as end:
        if not end.code and not _ran_users_code():
            succeeded.set()
        raise


def _skip_unloading(succeeded: threading.Event) -> None:
    """Freeing the libraries object by object would take each stage almost half a second."""
    if succeeded.is_set():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def _ran_users_code() -> bool:
    """It may have left a file for Python to close."""
    own = sys.modules.get("facefold.models.own")
    return own is not None and own.has_loaded_any()


def _enter_stage() -> None:
    """Returns in the process that is to run the stage, with its arguments in `sys.argv`."""
    dvc = dvc_process()
    if sys.platform != "linux" or dvc is None:
        end_with_dvc()
        return
    address = _address(dvc)
    with suppress(OSError), _socket() as listener:  # A server has the address, or none is allowed.
        listener.bind(address)
        listener.listen()
        if os.fork() == 0:
            _serve(listener, dvc)
            return
    end_with_dvc()
    if sys.argv[2:3] == ["plan"]:  # It needs few libraries, and the server loads more meanwhile.
        return
    if (connection := _connect(address)) and (status := _hand_over(connection)) is not None:
        sys.exit(status)


def _address(dvc: psutil.Process) -> str:
    """A name without a file. It covers what a fork takes from the server and not from its stage."""
    environment = sorted(pair for pair in os.environ.items() if pair[0] != "DVC_STAGE")
    place = os.getcwd(), os.nice(0), sorted(os.sched_getaffinity(0))  # noqa: PTH109
    shared = dvc.pid, sys.executable, sys.flags, __file__, place, environment
    return f"\0facefold-{hashlib.sha256(ascii(shared).encode()).hexdigest()}"


def _socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def _connect(address: str) -> socket.socket | None:
    with suppress(OSError), _socket() as connection:
        connection.connect(address)
        if _is_own(connection):
            return connection.dup()
    return None


def _is_own(connection: socket.socket) -> bool:
    """Whether the other end is this user's: such a name has no permissions."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    _, user, _ = struct.unpack("iII", credentials)
    return bool(user == os.geteuid())


def _hand_over(connection: socket.socket) -> int | None:
    """The stage's exit status, or None if the server did not take it."""
    request = json.dumps([sys.argv, os.environ["DVC_STAGE"]]).encode()
    with connection:
        try:
            socket.send_fds(connection, [request], _STREAMS)
            if not connection.recv(1):
                return None
        except OSError:
            return None
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the fork, which tidies up.
        return int(connection.recv(16) or 1)


def _serve(listener: socket.socket, dvc: psutil.Process) -> None:
    """Returns only in a fork. After any failure it ends, and the next stage starts anew."""
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with open(os.devnull, "r+b") as nowhere:  # noqa: PTH123
            for stream in _STREAMS:  # Or whoever reads DVC's output would wait for the server.
                os.dup2(nowhere.fileno(), stream)
        from facefold.cli.preloading import Preloader

        preloader, status = Preloader(), 0
        while status == 0 and (connection := _next_stage(listener, dvc)):
            request, streams, *_ = socket.recv_fds(connection, 2**16, len(_STREAMS))
            arguments, stage = json.loads(request)
            if preloader.is_stale():
                break
            preloader.load_for(arguments[2:])
            gc.freeze()  # A fork's search for garbage would copy every page.
            if (fork := os.fork()) == 0:
                sys.argv, os.environ["DVC_STAGE"] = arguments, stage
                _become_stage(connection, streams)
                preloader.pass_on()
                signal.signal(signal.SIGINT, interrupt)
                return
            for stream in streams:
                os.close(stream)
            ended, code = 0, 0
            while not ended:
                ended, code = os.waitpid(fork, os.WNOHANG if preloader.load_ahead() else 0)
            status = os.waitstatus_to_exitcode(code)
            with connection:
                connection.send(b"%d" % (128 - status if status < 0 else status))  # As a shell.
    except BaseException:  # The stage meets the same error, and reports it.
        os._exit(1)
    os._exit(0)


def _next_stage(listener: socket.socket, dvc: psutil.Process) -> socket.socket | None:
    listener.settimeout(0.1)
    deadline = time.monotonic() + _IDLE_SECONDS
    while time.monotonic() < deadline and dvc.is_running() and dvc.status() != psutil.STATUS_ZOMBIE:
        with suppress(TimeoutError):
            connection = listener.accept()[0]
            if _is_own(connection):
                return connection
    return None


def _become_stage(connection: socket.socket, streams: list[int]) -> None:
    """Take the command's streams, and end when it does, even by `kill -9`."""

    def watch() -> None:
        with suppress(OSError):
            connection.recv(1)
        os._exit(1)

    for given, stream in zip(streams, _STREAMS, strict=True):
        os.dup2(given, stream)
        os.close(given)
    connection.send(b"!")
    threading.Thread(target=watch, daemon=True).start()
