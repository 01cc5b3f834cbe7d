"""One person's images or videos, as the samples on which to centre a model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facefold.errors import UserError
from facefold.faces import Detector
from facefold.inference.bundle import Bundle
from facefold.inference.stream import Stream, sight_image
from facefold.media import is_clip, iter_frames, read_image
from facefold.media.kinds import media_files

_SECONDS = 1.0  # Of video, for each sample of a model of stills.


def reference_crops(
    source: Path | np.ndarray, bundle: Bundle, detector: Detector
) -> Iterator[np.ndarray]:
    """The largest face's crops (T, S, S, C) in an image, a video, or each file of a folder."""
    if isinstance(source, np.ndarray):
        yield from _of_image(source, bundle, detector)
        return
    if not source.exists():
        raise UserError(f"{source} does not exist; centre on images, videos or a folder of them.")
    for path in _samples_in(source, bundle) if source.is_dir() else [source]:
        if is_clip(path):
            yield from _of_video(path, bundle, detector)
        else:
            yield from _of_image(read_image(path), bundle, detector)


def _samples_in(folder: Path, bundle: Bundle) -> list[Path]:
    """A model of clips takes no stills, so for it a folder of numbered images is a video."""
    files = media_files(folder)
    if bundle.crops.frames == 1:
        return files
    clips = set(filter(is_clip, {file.parent for file in files}))
    return list(dict.fromkeys(file.parent if file.parent in clips else file for file in files))


def _of_image(pixels: np.ndarray, bundle: Bundle, detector: Detector) -> Iterator[np.ndarray]:
    if bundle.crops.frames > 1:
        raise UserError(f"{bundle.description.name} learned from clips; centre it on videos only.")
    for sighting in sight_image(pixels, bundle, detector):
        yield sighting.crops


def _of_video(path: Path, bundle: Bundle, detector: Detector) -> Iterator[np.ndarray]:
    """A sample for each stretch as long as a training clip. A shorter video is one sample."""
    stream, stretch = Stream(bundle, detector, 0), bundle.crops.seconds or _SECONDS
    start, only = None, None
    has_sample = False
    for frame in iter_frames(path):
        for sighting in stream.look(frame.pixels, frame.time):
            start, only = frame.time if start is None else start, sighting.crops
            if frame.time - start >= stretch:
                start, has_sample = frame.time, True
                yield sighting.crops
    if only is not None and not has_sample:
        yield only
