"""YuNet's weights: fetched once from the model hub, and known by their hash."""

import hashlib
import os
from pathlib import Path
from threading import Thread

from platformdirs import user_cache_path

from facefold.errors import UserError
from facefold.files import atomic, file_digest
from facefold.progress import Progress

REPOSITORY = "opencv/face_detection_yunet"
FILE_NAME = "face_detection_yunet_2023mar.onnx"
SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
PATIENCE = 3  # Seconds. With start-up, a command is on its way again within five.


def cached_weights() -> Path:
    """Where the weights are kept. Finding them in the hub's own cache takes a slow import."""
    return Path(os.environ.get("FACEFOLD_WEIGHTS") or user_cache_path("facefold"), FILE_NAME)


def is_cached() -> bool:
    return cached_weights().is_file() and file_digest(cached_weights()) == SHA256


def fetch_weights(progress: Progress) -> Path:
    if not is_cached():
        content = _download(progress)
        with atomic(cached_weights()) as draft:
            draft.write_bytes(content)
    return cached_weights()


def _download(progress: Progress) -> bytes:
    """One request through the hub's client. Its own downloader retries for minutes."""
    from huggingface_hub import get_session, hf_hub_url

    url = hf_hub_url(REPOSITORY, FILE_NAME, endpoint=os.environ.get("HF_ENDPOINT"))
    progress.notice(f"Fetching the face detector YuNet (230 kB) from {url}")
    content, cause = b"", f"no answer in {PATIENCE} s"

    def request() -> None:
        nonlocal content, cause
        try:
            response = get_session().get(url, follow_redirects=True, timeout=2 * PATIENCE)
        except Exception as error:  # Which types it raises depends on the hub's HTTP client.
            cause = type(error).__name__
            return
        content = response.content
        cause = "its SHA-256 is wrong" if response.is_success else f"HTTP {response.status_code}"

    # A socket's timeout bounds neither the lookup of a name nor a trickle of bytes.
    thread = Thread(target=request, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise UserError(
            f"YuNet's weights could not be downloaded ({cause}); put {FILE_NAME} from "
            f"{REPOSITORY} on Hugging Face in {cached_weights().parent}."
        )
    return content
