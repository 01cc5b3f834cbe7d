"""Running the application on loopback."""

from collections.abc import Callable
from contextlib import suppress

import uvicorn

from facefold.inference.predictor import Predictor
from facefold.loopback import listen
from facefold.serving.api import application


def run(predictor: Predictor, port: int, on_ready: Callable[[str], None]) -> None:
    listener, url = listen(port)
    with listener, suppress(KeyboardInterrupt):
        config = uvicorn.Config(application(predictor), log_level="warning", server_header=False)
        on_ready(url)
        uvicorn.Server(config).run([listener])
