"""One way to read every kind of clip."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facefold.media.frames import Clip, Frame, MediaError, damaged
from facefold.media.kinds import is_video
from facefold.media.sequences import FrameFolder, still_or_animation

_SLACK = 1e-3  # Seconds. Containers round timestamps, some to the millisecond.


def iter_frames(
    path: Path, start: float | None = None, end: float | None = None
) -> Iterator[Frame]:
    """The frames from `start` up to but not including `end` (seconds), one at a time."""
    clip = _open(path)
    frames = clip.decode(_span(path, clip.times, start, end))
    if (first := next(frames, None)) is None:
        raise damaged(path, "no frame can be decoded")
    yield first
    yield from frames


def read_frames(
    path: Path, count: int, start: float | None = None, end: float | None = None
) -> list[Frame]:
    """Exactly `count` frames, evenly spread in time from the first to the last.

    A single frame is the middle one. Frames repeat where the clip has too few.
    """
    clip = _open(path)
    span = _span(path, clip.times, start, end)
    times = clip.times[span.start : span.stop]
    shares = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    moments = times[0] + shares * (times[-1] - times[0])
    indices = span.start + np.unique(nearest(times, moments))
    frames = list(clip.decode(indices.tolist()))
    if not frames:
        raise damaged(path, "no frame can be decoded")
    return [frames[i] for i in nearest(np.array([frame.time for frame in frames]), moments)]


def frame_times(path: Path) -> np.ndarray:
    return _open(path).times


def count_frames(path: Path) -> int:
    return len(frame_times(path))


def _open(path: Path) -> Clip:
    if path.is_dir():
        return FrameFolder(path)
    if is_video(path):
        from facefold.media.video import Video

        return Video(path)
    return still_or_animation(path)


def _span(path: Path, times: np.ndarray, start: float | None, end: float | None) -> range:
    first = 0 if start is None else int(np.searchsorted(times, start - _SLACK))
    stop = len(times) if end is None else int(np.searchsorted(times, end - _SLACK))
    if first >= stop:
        asked = f"from {start or 0:g} s" + ("" if end is None else f" to {end:g} s")
        cause = f"has no frame {asked} (its last is at {times[-1]:.2f} s); correct start and end."
        raise MediaError(path, cause)
    return range(first, stop)


def nearest(times: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The index of the time nearest to each moment. The slack settles ties alike in all formats."""
    slack = min(_SLACK, np.diff(times).min(initial=1) / 4)
    return np.searchsorted((times[:-1] + times[1:]) / 2, moments + slack)
