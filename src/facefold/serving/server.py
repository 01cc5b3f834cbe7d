"""Running the application on loopback."""

import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from facefold.inference.predictor import Predictor
from facefold.loopback import listen
from facefold.serving.api import application


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn would wait for a long video. A request that is cut off tidies up at once."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def run(predictor: Predictor, port: int, on_ready: Callable[[str], None]) -> None:
    listener, url = listen(port)
    with listener, suppress(KeyboardInterrupt):
        config = uvicorn.Config(
            application(predictor), log_level="warning", server_header=False, ws="none"
        )
        server = _Server(config)
        # A terminal that is closed must not leave an upload behind either.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
            signal.signal(signal.SIGHUP, server.handle_exit)
        on_ready(url)
        server.run([listener])
