"""Video, through PyAV.

Headers lie about the number of frames, so a first pass lists the packets' timestamps without
decoding them. That timeline says which frames exist, and from which keyframe each is reached.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from facefold.media.endings import is_cut_short
from facefold.media.frames import (
    MAX_HOURS,
    MAX_PIXELS,
    Frame,
    MediaError,
    check_file,
    damaged,
    too_long,
    too_many_pixels,
)

# No playlists: FFmpeg would follow them to other files.
_FORMATS = "mov,matroska,avi,flv,asf,mpeg,mpegts,mpegvideo,ogg,gif"
# Formats that record their duration, and have an index of keyframes.
_INDEXED = {"mov", "matroska", "flv"}


class Timeline(NamedTuple):
    stamps: list[int]  # Of every frame, rising, in the stream's time base.
    keyframes: list[int]  # Indices into `stamps`.
    times: np.ndarray


class Video:
    def __init__(self, path: Path) -> None:
        check_file(path)
        status = path.stat()
        self.path = path
        self.stamps, self.keyframes, self.times = _scan(path, status.st_size, status.st_mtime_ns)

    def decode(self, indices: Sequence[int]) -> Iterator[Frame]:
        with _open(self.path) as (container, stream):
            stream.codec_context.thread_count = 1  # Callers work on many files at once.
            reformatter, matrix = VideoReformatter(), None
            for index, frame in self._select(container, stream, indices):
                matrix = matrix or _display_matrix(frame)
                width = round(frame.width * (stream.sample_aspect_ratio or 1))
                if width * frame.height > MAX_PIXELS:
                    raise too_many_pixels(self.path)
                pixels = reformatter.reformat(frame, width, format="rgb24", threads=1).to_ndarray()
                yield Frame(index, float(self.times[index]), _upright(pixels, *matrix))

    def _select(
        self, container: InputContainer, stream: av.VideoStream, indices: Sequence[int]
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        """Decode as little as reaches the wanted frames."""
        counted = container.format.name == "avi"  # It stamps frames in decoding order.
        seekable = counted or _is_indexed(container)
        wanted = {self.stamps[index] for index in indices}
        frames, at = self._decode_from(0, container, stream, wanted, counted), -1
        frame, beyond = None, (len(self.stamps), None)
        for index in indices:
            position = bisect_right(self.keyframes, index) - 1
            if seekable and self.keyframes[position] > at + 1:
                # A seek may overshoot, as in FLV with B-frames; then try an earlier keyframe.
                for earlier in self.keyframes[position::-1]:
                    container.seek(self.stamps[earlier], stream=stream)
                    frames = self._decode_from(earlier, container, stream, wanted, counted)
                    at, frame = next(frames, beyond)
                    if at <= index:
                        break
            while at < index:
                at, frame = next(frames, beyond)
            if frame is not None and at == index:
                yield index, frame

    def _decode_from(
        self,
        start: int,
        container: InputContainer,
        stream: av.VideoStream,
        wanted: set[int],
        counted: bool,
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        skips = stream.codec_context.name == "h264" and _is_indexed(container)
        index = start - 1
        for packet in container.demux(stream):
            if skips:  # Unwanted frames that no other frame refers to need no decoding.
                stream.codec_context.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
            for frame in stream.decode(packet):
                stamp = frame.pts
                index = index + 1 if counted or stamp is None else bisect_left(self.stamps, stamp)
                yield index, frame


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    options = {"format_whitelist": _FORMATS}
    try:
        # Absolute, or FFmpeg would take a name such as "take:2.mp4" for a protocol.
        with av.open(str(path.absolute()), container_options=options) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise MediaError(path, "holds no video that can be decoded; convert it to H.264.")
            if stream.width * stream.height > MAX_PIXELS:
                raise too_many_pixels(path)
            yield container, stream
    except av.FFmpegError as error:
        raise damaged(path, error.strerror) from error


@lru_cache(maxsize=16)  # Many samples may be parts of one long recording.
def _scan(path: Path, size: int, modified: int) -> Timeline:
    """List the frames. `size` and `modified` only keep the cache fresh."""
    with _open(path) as (container, stream):
        if is_cut_short(path, container.format.name):
            raise damaged(path, "its end is missing")
        declared = (container.duration or 0) / av.time_base if _is_indexed(container) else 0
        if declared > MAX_HOURS * 3600:
            raise too_long(path)
        unit = float(stream.time_base or 0)
        is_key: dict[int, bool] = {}
        ends: dict[int, int] = {}
        first = None
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None or not packet.size:
                continue
            if packet.is_corrupt:
                raise damaged(path, "a packet is incomplete")
            track = packet.stream_index
            ends[track] = max(ends.get(track, 0), stamp + (packet.duration or 0))
            if track == stream.index and not packet.is_discard:
                is_key[stamp] = packet.is_keyframe
                first = stamp if first is None else first
                if (stamp - first) * unit > MAX_HOURS * 3600:
                    raise too_long(path)
        if not is_key:
            raise damaged(path, "it holds no frame")
        # The sound may outlast the picture, so the end is that of the longest track.
        end = max(float(stamp * (container.streams[i].time_base or 0)) for i, stamp in ends.items())
        if end < min(0.9 * declared, declared - 0.25):
            raise damaged(path, f"it ends after {end:.1f} of {declared:.1f} s")
    stamps = sorted(is_key)
    keyframes = [index for index, stamp in enumerate(stamps) if is_key[stamp] or index == 0]
    return Timeline(stamps, keyframes, ((np.array(stamps) - stamps[0]) * unit).round(6))


def _is_indexed(container: InputContainer) -> bool:
    return container.format.name.partition(",")[0] in _INDEXED


def _display_matrix(frame: av.VideoFrame) -> tuple[int, int, int, int]:
    """(a, b, c, d), by which a player moves pixel (x, y) to (ax + cy, bx + dy)."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    return a, b, c, d


def _upright(pixels: np.ndarray, a: int, b: int, c: int, d: int) -> np.ndarray:
    """Apply a display matrix. Its angle alone would turn a mirrored selfie upside down."""
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])
