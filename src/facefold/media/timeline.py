"""Which frames a video holds, and when each is shown.

Headers lie about the number of frames, so the packets are listed without decoding them. Their
timestamps may repeat, start anew or be missing, so a frame is known by its place in that list.
"""

from bisect import bisect_left
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefold.media.containers import BROADCAST, INDEXED, format_of, open_video
from facefold.media.frames import MAX_HOURS, damaged, too_long
from facefold.media.packets import Packet, list_packets

_LONGEST_REORDERING = 32  # Packets. No codec shows a frame before one decoded that much earlier.
_LONGEST_PAUSE = 10  # Seconds. FFmpeg too takes a longer one in a broadcast format for a joint.


class Keyframe(NamedTuple):
    frame: int
    packet: int
    stamp: int


class Timeline(NamedTuple):
    times: np.ndarray  # Of each frame, strictly rising.
    places: list[int]  # Of each packet: the first frame with its stamp, or -1 if it is not shown.
    keyframes: list[Keyframe]  # Those that a seek can find.
    counted: bool  # The stamps do not tell the order of showing, so `places` counts the packets.
    distinct: bool  # No two packets have one place.
    suspect: bool  # A transport stream broke off somewhere: by a joint, or by a loss.

    def packet_at(self, stamp: int | None) -> int | None:
        """The number of the keyframe's packet that has this stamp, if there is one."""
        if stamp is None:
            return None
        position = bisect_left(self.keyframes, stamp, key=lambda keyframe: keyframe.stamp)
        found = self.keyframes[min(position, len(self.keyframes) - 1)]
        return found.packet if found.stamp == stamp else None


@lru_cache(maxsize=16)  # Many samples may be parts of one long recording.
def read_timeline(path: Path, size: int, modified: int) -> Timeline:
    """`size` and `modified` only keep the cache fresh."""
    with open_video(path) as (container, stream):
        kind, unit = format_of(container), float(stream.time_base or 0)
        packets, suspect = list_packets(path, container, stream)
        reorders = stream.codec_context.has_b_frames
        period = 1 / float(stream.guessed_rate or 25)
    numbers = [number for number, packet in enumerate(packets) if packet.is_shown]
    shown = [packets[number] for number in numbers]
    if not shown:
        raise damaged(path, "it holds no frame")

    has_stamps = all(packet.stamp is not None for packet in shown)
    stamps = [packet.stamp if has_stamps else packet.dts for packet in shown]
    seconds = _filled(stamps) * unit
    joints = _joints(seconds, [packet.is_keyframe for packet in shown], kind in BROADCAST)
    parts = np.split(seconds, joints)
    in_order = all((np.diff(part) >= 0).all() for part in parts)
    counted = in_order or not (reorders and has_stamps)
    times, frames = _end_to_end(parts, period)
    if times[-1] > MAX_HOURS * 3600:
        raise too_long(path)

    places = np.full(len(packets), -1)
    places[numbers] = np.arange(len(shown)) if counted else frames
    seekable = has_stamps and not joints and (kind in INDEXED or kind == "avi")
    keyframes = _keyframes(packets, places) if seekable else []
    distinct = counted or len(np.unique(frames)) == len(frames)
    return Timeline(times, places.tolist(), keyframes, counted, distinct, suspect)


def _filled(stamps: list[int | None]) -> np.ndarray:
    """A missing stamp repeats the one before it."""
    last = next((stamp for stamp in stamps if stamp is not None), 0)
    filled = []
    for stamp in stamps:
        last = last if stamp is None else stamp
        filled.append(last)
    return np.array(filled)


def _joints(seconds: np.ndarray, is_keyframe: list[bool], may_jump: bool) -> list[int]:
    """The packets at which another recording starts, with a clock of its own."""
    pause = np.inf
    if may_jump and len(seconds) > 1:  # A time lapse may pause for longer between all its frames.
        pause = max(_LONGEST_PAUSE, _LONGEST_REORDERING * np.median(np.abs(np.diff(seconds))))
    stamps = seconds.tolist()
    joints, start, latest = [], 0, stamps[0]
    for number, stamp in enumerate(stamps):
        earlier = number - _LONGEST_REORDERING
        if is_keyframe[number]:
            went_back = stamp < latest
        else:
            went_back = earlier >= start and stamp < stamps[earlier]
        if went_back or stamp > latest + pause:
            joints.append(number)
            start, latest = number, stamp
        latest = max(latest, stamp)
    return joints


def _end_to_end(parts: list[np.ndarray], period: float) -> tuple[np.ndarray, np.ndarray]:
    """The frames' times, and each packet's frame. Frames with one stamp share out its interval."""
    times, frames = [], []
    elapsed, count = 0.0, 0
    for part in parts:
        ordered = np.sort(part)
        stamps, firsts = np.unique(ordered, return_index=True)
        # The last frame's length matters only if a part follows, or frames share its stamp.
        if len(stamps) > 1 and (len(parts) > 1 or len(stamps) < len(part)):
            period = float(np.median(np.diff(stamps) / np.diff(firsts)))
        end = stamps[-1] + period * (len(part) - firsts[-1])
        spread = np.interp(np.arange(len(part)), [*firsts, len(part)], [*stamps, end])
        times.append(elapsed + spread - stamps[0])
        frames.append(count + np.searchsorted(ordered, part))
        elapsed, count = elapsed + end - stamps[0], count + len(part)
    return np.concatenate(times).round(6), np.concatenate(frames)


def _keyframes(packets: list[Packet], places: np.ndarray) -> list[Keyframe]:
    """A seek goes by stamp, so it cannot tell apart packets that share one."""
    repeats = Counter(packet.stamp for packet in packets)
    if repeats[packets[0].stamp] > 1:
        return []
    return [
        Keyframe(max(0, int(places[number])), number, packet.stamp)
        for number, packet in enumerate(packets)
        if packet.stamp is not None and repeats[packet.stamp] == 1
        if number == 0 or (packet.is_keyframe and packet.is_shown)
    ]
