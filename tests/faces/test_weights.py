import hashlib
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from facefold.errors import UserError
from facefold.faces import best_detector, weights
from facefold.progress import LOGGED

CONTENT = b"the weights"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        manner = self.server.manner
        if manner == "hangs":
            self.server.ended.wait(10)
            return
        if manner == "serves" and self.path != "/store":
            self.send_response(302)
            self.send_header("Location", "/store")
        else:
            self.send_response(503 if manner == "refuses" else 200)
        self.end_headers()
        self.wfile.write(CONTENT if manner == "serves" else b"<html>Log in</html>")
        with suppress(OSError):
            while manner == "trickles" and not self.server.ended.wait(0.05):
                self.wfile.write(b".")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.ended = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("FACEFOLD_WEIGHTS", str(tmp_path))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr(weights, "SHA256", hashlib.sha256(CONTENT).hexdigest())
        yield server
        server.ended.set()
        server.shutdown()


def test_the_weights_are_fetched_once_and_again_if_damaged(hub, caplog):
    hub.manner = "serves"
    for _ in range(2):
        assert weights.fetch_weights(LOGGED).read_bytes() == CONTENT
    assert hub.requests == [f"/{weights.REPOSITORY}/resolve/main/{weights.FILE_NAME}", "/store"]
    assert caplog.text.count("Fetching the face detector") == 1
    weights.cached_weights().write_bytes(CONTENT[:5])
    assert weights.fetch_weights(LOGGED).read_bytes() == CONTENT


@pytest.mark.parametrize("manner", ["hangs", "trickles"])
def test_a_slow_hub_is_given_up(hub, manner, monkeypatch):
    monkeypatch.setattr(weights, "PATIENCE", 0.3)
    hub.manner, start = manner, time.monotonic()
    with pytest.raises(UserError, match="no answer"):
        weights.fetch_weights(LOGGED)
    assert time.monotonic() - start < 5


@pytest.mark.parametrize(("manner", "cause"), [("refuses", "HTTP 503"), ("lies", "SHA-256")])
def test_without_yunet_it_says_why_and_does_not_ask_again(hub, manner, cause, caplog):
    hub.manner = manner
    assert [best_detector(LOGGED).name for _ in range(2)] == ["viola-jones"] * 2
    assert len(hub.requests) == 1
    assert caplog.text.count("found by Viola-Jones") == 2
    assert cause in caplog.text
    assert not weights.cached_weights().exists()
