"""Running the application on loopback."""

import socket
from collections.abc import Callable

import uvicorn

from facefold.errors import UserError
from facefold.inference.predictor import Predictor
from facefold.serving.api import application

_LOOPBACK = "127.0.0.1"


def run(predictor: Predictor, port: int, on_ready: Callable[[str], None]) -> None:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise UserError(f"Port {port} cannot be used ({error.strerror}); try --port 0.") from None
    # Without this, each answer's body would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(application(predictor), log_level="warning", server_header=False)
    on_ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}")
    uvicorn.Server(config).run([listener])
