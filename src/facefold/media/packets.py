"""One pass over a video's packets, which lists them and finds what is missing from the file."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from facefold.media.containers import INDEXED, format_of, stamp_of
from facefold.media.endings import hides_a_recording, is_cut_short
from facefold.media.frames import MAX_HOURS, MediaError, damaged, too_long


class Packet(NamedTuple):
    stamp: int | None
    dts: int | None
    position: int | None  # In the file, in bytes.
    is_keyframe: bool
    is_shown: bool


def list_packets(
    path: Path, container: InputContainer, stream: av.VideoStream
) -> tuple[list[Packet], bool]:
    """The image's packets in decoding order, and whether the file flags any as corrupt."""
    kind = format_of(container)
    if is_cut_short(path, kind):
        raise damaged(path, "its end is missing")
    declared = (container.duration or 0) / av.time_base if kind in INDEXED else 0
    if declared > MAX_HOURS * 3600:
        raise too_long(path)

    packets, suspect = [], False
    ends: dict[int, int] = {}
    keyframe = last = None
    for packet in container.demux():
        if not packet.size:
            continue
        # In a transport stream a joint raises this flag too, so there the decoder must judge.
        if packet.is_corrupt and kind != "mpegts":
            raise damaged(path, "a packet is incomplete")
        suspect = suspect or packet.is_corrupt
        stamp, track = stamp_of(packet, kind), packet.stream_index
        ends[track] = max(ends.get(track, 0), (stamp or 0) + (packet.duration or 0))
        if track == stream.index:
            is_shown = not packet.is_discard
            packets.append(Packet(stamp, packet.dts, packet.pos, packet.is_keyframe, is_shown))
            keyframe, last = packet if packet.is_keyframe else keyframe, packet

    # The sound may outlast the image, so the end is that of the longest track.
    lengths = [float(end * (container.streams[i].time_base or 0)) for i, end in ends.items()]
    if lengths and max(lengths) < min(0.9 * declared, declared - 0.25):
        raise damaged(path, f"it ends after {max(lengths):.1f} of {declared:.1f} s")
    if kind == "mpeg" and keyframe and last and _is_partial(stream, keyframe, last):
        raise damaged(path, "its last frame is incomplete")
    if _is_badly_joined(path, kind, packets):
        raise MediaError(
            path,
            "holds several recordings that cannot be played as one; give them apart, or join "
            "them with FFmpeg's concat.",
        )
    return packets, suspect


def _is_partial(stream: av.VideoStream, keyframe: av.Packet, last: av.Packet) -> bool:
    """Whether the last frame breaks off. In MPEG-1 and 2 that shows whatever it refers to."""
    if stream.codec_context.name not in ("mpeg1video", "mpeg2video"):
        return False
    stream.codec_context.thread_count = 1
    for _ in range(2):  # A B-frame needs two others.
        stream.decode(keyframe)
    return any(frame.is_corrupt for frame in stream.decode(last) + stream.decode(None))


def _is_badly_joined(path: Path, kind: str, packets: list[Packet]) -> bool:
    positions = [packet.position for packet in packets if packet.position is not None]
    if kind == "mpegts":  # Where the image moves to another track, FFmpeg holds a packet back.
        return any(later < earlier for earlier, later in pairwise(positions))
    return bool(positions) and hides_a_recording(path, kind, min(positions), max(positions))
