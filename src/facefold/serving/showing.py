"""What the page shows of a file: `predict`'s answers, drawn into a form that any browser opens.

A file is told as events, each with a `kind`:

- `image`: the marked `jpeg`, with its `frame` of faces
- `video`: the `duration`, and the `mp4` header that every part needs
- `part`: an `mp4` fragment of the marked video, which starts at a keyframe, with its `frames`
- `fault`: a `message`, after the parts that could be read
- `end`: there is no more

Images and parts carry their CSV `rows`, and the first event also the `heading`.
"""

import io
import math
from base64 import b64encode
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from facefold.errors import UserError
from facefold.inference.annotation import Encoder, draw, fitted, write_image
from facefold.inference.predictor import Moment, Predictor
from facefold.inference.rows import Row, columns, rows_of, text_writer
from facefold.media import MediaError, is_clip, read_image
from facefold.media.reading import frame_times

Event = dict[str, Any]

# Of the longer side, in pixels. Captions need some room, and larger video is slow to encode.
_SMALLEST, _LARGEST_VIDEO = 640, 1280
_FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "flush_packets": "1"}
# Without latency each frame comes out as it goes in, so a fragment's frames are known.
_H264 = {"preset": "superfast", "tune": "zerolatency", "crf": "24", "g": "30"}


def file_events(predictor: Predictor, path: Path, name: str) -> Generator[Event, None, None]:
    """`name` is what the user calls the file at `path`."""
    try:
        if is_clip(path):
            yield from _video_events(predictor, path, name)
        else:
            pixels = read_image(path)
            yield image_event(predictor, name, Moment(0, 0.0, predictor(pixels), pixels))
    except MediaError as error:
        yield {"kind": "fault", "message": f"{name} {error.cause}"}
    except UserError as error:
        yield {"kind": "fault", "message": f"{name}: {error}"}
    yield {"kind": "end"}


def image_event(predictor: Predictor, name: str, moment: Moment, live: bool = False) -> Event:
    shown = fitted(moment, _size(moment))
    write_image(draw(shown, live or len(shown.faces) > 1), jpeg := io.BytesIO(), "jpeg")
    heading, rows = _csv(predictor, rows_of(predictor, name, moment))
    return {
        "kind": "image",
        "jpeg": b64encode(jpeg.getvalue()).decode(),
        "frame": _frame(shown),
        "heading": heading,
        "rows": rows,
    }


def _video_events(predictor: Predictor, path: Path, name: str) -> Iterator[Event]:
    import av

    times = frame_times(path)
    period = float(np.median(np.diff(times))) if len(times) > 1 else 1.0
    ends = np.append(times[1:], times[-1] + period)
    sink, fault = _Sink(), None
    frames: list[Event] = []
    rows: list[Row] = []

    def part() -> Event:
        text = _csv(predictor, rows)[1]
        return {"kind": "part", "mp4": sink.take(), "frames": frames, "rows": text}

    with av.open(sink, "w", "mp4", options=_FRAGMENTED) as file:
        encoder = Encoder(file, path, _H264, period)
        try:
            for moment in predictor.frames(path):
                shown = encoder.add(moment, _size(moment, _LARGEST_VIDEO))
                if not frames:
                    head = {"duration": ends[-1], "heading": _csv(predictor, [])[0]}
                    yield {"kind": "video", "mp4": sink.take(), **head}
                elif sink.chunks:  # This frame is a keyframe, and has closed the part before it.
                    yield part()
                    frames, rows = [], []
                frames.append(_frame(shown) | {"until": ends[moment.frame]})
                rows += rows_of(predictor, name, moment)
        except UserError as error:
            fault = error
    if frames:
        yield part()
    if fault:
        raise fault


class _Sink:
    """A file that cannot seek, and forgets what has been taken."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: bytes) -> None:
        self.chunks.append(chunk)

    def take(self) -> str:
        chunks, self.chunks = self.chunks, []
        return b64encode(b"".join(chunks)).decode()


def _size(moment: Moment, largest: float = math.inf) -> tuple[int, int]:
    """The width and height at which a frame is shown."""
    height, width = moment.pixels.shape[:2]
    zoom = min(max(_SMALLEST, height, width), largest) / max(height, width)
    return max(1, round(zoom * width)), max(1, round(zoom * height))


def _frame(moment: Moment) -> Event:
    height, width = moment.pixels.shape[:2]
    faces = [vars(face) for face in moment.faces]
    return {"time": moment.time, "width": width, "height": height, "faces": faces}


def _csv(predictor: Predictor, rows: list[Row]) -> tuple[str, str]:
    """The heading and the rows, as `predict` writes them."""
    write = text_writer(text := io.StringIO(), "csv", list(columns(predictor.labels)))
    write([])
    heading = text.getvalue()
    write(rows)
    return heading, text.getvalue().removeprefix(heading)
