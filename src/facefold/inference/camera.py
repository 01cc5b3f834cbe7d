"""Frames from a camera."""

import re
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2

from facefold.errors import UserError
from facefold.media import Frame


def camera_number(name: str) -> int | None:
    """`camera` is the first and `camera:1` the second, unless a file has that name."""
    match = re.fullmatch(r"camera(?::(\d{1,3}))?", name)
    return int(match[1] or 0) if match and not Path(name).exists() else None


def camera_frames(number: int) -> Iterator[Frame]:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(number)
    try:
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # A slow reader gets the newest frame.
        started = None
        for index in count():
            delivered, bgr = capture.read()
            if not delivered and not index:
                raise UserError(
                    f"Camera {number} gives no image; check that it is connected, "
                    "permitted, and not used by another program."
                )
            if not delivered:
                return
            now = time.monotonic()
            started = started or now
            yield Frame(index, round(now - started, 6), cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
    finally:
        capture.release()
