"""Where facefold's servers listen: on this machine only."""

import os
import socket

from facefold.errors import UserError

_HOST = "127.0.0.1"


def listen(port: int) -> tuple[socket.socket, str]:
    """A listening socket, and its address as a URL."""
    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise UserError(f"Cannot use port {port} ({cause}); choose another with --port.") from None
    # Without this, each answer's body would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{_HOST}:{listener.getsockname()[1]}"
