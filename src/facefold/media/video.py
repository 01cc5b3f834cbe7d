"""Video, through PyAV: decoding as little as reaches the wanted frames."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from facefold.media.containers import INDEXED, format_of, open_video, stamp_of
from facefold.media.frames import Frame, check_file, check_size, damaged
from facefold.media.images import eight_bits
from facefold.media.timeline import Keyframe, read_timeline

Decoded = Iterator[tuple[int, av.VideoFrame]]


class Video:
    def __init__(self, path: Path) -> None:
        check_file(path)
        status = path.stat()
        self.path = path
        self.timeline = read_timeline(path, status.st_size, status.st_mtime_ns)
        self.times = self.timeline.times

    def decode(self, indices: Sequence[int]) -> Iterator[Frame]:
        with open_video(self.path) as (container, stream):
            stream.codec_context.thread_count = 1  # Callers work on many files at once.
            reformatter, matrix = VideoReformatter(), None
            for index, frame in self._select(container, stream, indices):
                matrix = matrix or _display_matrix(frame)
                width = round(frame.width * (stream.sample_aspect_ratio or 1))
                check_size(self.path, width, frame.height)
                form = "rgb48le" if _holds_sensor_values(frame.format) else "rgb24"
                pixels = reformatter.reformat(frame, width, format=form, threads=1).to_ndarray()
                if pixels.dtype == np.uint16:
                    pixels = eight_bits(pixels)
                yield Frame(index, float(self.times[index]), _upright(pixels, *matrix))

    def _select(
        self, container: InputContainer, stream: av.VideoStream, indices: Sequence[int]
    ) -> Decoded:
        keyframes, wanted = self.timeline.keyframes, set(indices)
        frames, at = self._decode_from(None, container, stream, wanted), -1
        frame, beyond = None, (len(self.times), None)
        for index in indices:
            position = bisect_right(keyframes, index, key=lambda keyframe: keyframe.frame) - 1
            if position >= 0 and keyframes[position].frame > at + 1:
                # A seek may overshoot, as in FLV with B-frames; then try an earlier keyframe.
                for keyframe in keyframes[position::-1]:
                    frames = self._decode_from(keyframe, container, stream, wanted)
                    at, frame = next(frames, beyond)
                    if at <= index:
                        break
            while at < index:
                at, frame = next(frames, beyond)
            if frame is not None and at == index:
                yield index, frame

    def _decode_from(
        self,
        start: Keyframe | None,
        container: InputContainer,
        stream: av.VideoStream,
        wanted: set[int],
    ) -> Decoded:
        """The frames from a keyframe on, or else from the beginning, each with its index."""
        timeline, codec, kind = self.timeline, stream.codec_context, format_of(container)
        # A decoder that reorders answers a packet with the frame of some packets before.
        lags = timeline.counted and (codec.has_b_frames or kind == "avi")
        skips = codec.name == "h264" and kind in INDEXED and timeline.distinct and not lags
        has_begun = start is None or start.packet == 0 or not lags
        index = -1
        for place, packet in self._packets(start, container, stream):
            packet.pts = place  # It travels through the decoder with its frame.
            if skips:  # Unwanted frames that no other frame refers to need no decoding.
                codec.skip_frame = "DEFAULT" if place in wanted else "NONREF"
            for frame in stream.decode(packet):
                # In an open group, frames before the keyframe lack what they refer to.
                has_begun = has_begun or (frame.key_frame and place is not None)
                if not has_begun:
                    continue
                known = frame.pts
                if lags:
                    known = None if place is None else place - codec.reorder_depth
                index = max(index + 1, known or 0)
                if timeline.suspect and frame.is_corrupt:
                    raise damaged(self.path, f"frame {index} is incomplete")
                yield index, frame

    def _packets(
        self, start: Keyframe | None, container: InputContainer, stream: av.VideoStream
    ) -> Iterator[tuple[int | None, av.Packet]]:
        """Each packet with its place. The last, which empties the decoder, has none."""
        number: int | None = 0
        if start:
            container.seek(start.stamp, stream=stream)
            number = None  # Until a keyframe tells where the seek has led.
        for packet in container.demux(stream):
            if not packet.size:
                if packet.dts is None:
                    yield None, packet
                continue
            if number is None:
                number = self.timeline.packet_at(stamp_of(packet, format_of(container)))
            if number is not None and number < len(self.timeline.places):  # It may have grown.
                yield self.timeline.places[number], packet
                number += 1


def _holds_sensor_values(form: av.VideoFormat) -> bool:
    """Grey or RGB of 16 bits, of which a camera may have used fewer."""
    return form.components[0].bits == 16 and (form.is_rgb or len(form.components) == 1)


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
