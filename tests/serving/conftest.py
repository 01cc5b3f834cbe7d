import os
import subprocess
from contextlib import contextmanager

import av
import pytest


class Server:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        self.url = process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:")

    def uploads(self):
        return list(self.folder.glob("*/upload*"))


@contextmanager
def _serving(folder):
    """`facefold serve`, which must end in silence and leave no file behind."""
    command = ["facefold", "serve", "--port", "0", "--no-browser", "--detector", "viola-jones"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    variables = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=variables, **pipes) as process:
        try:
            yield Server(process, folder)
        finally:
            process.terminate()
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert not list(folder.iterdir())


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with _serving(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture
def own_server(tmp_path_factory):
    """For a test to stop."""
    with _serving(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture(scope="package")
def write_video():
    def write(path, frames, codec, rate=10, **options):
        with av.open(path, "w") as file:
            stream = file.add_stream(codec, rate, options, width=400, height=200, pix_fmt="yuv420p")
            for pixels in frames:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            file.mux(stream.encode())
        return path

    return write
