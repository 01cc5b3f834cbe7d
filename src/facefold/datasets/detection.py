"""Which detector a data set gets, and a look at a sample to see that the choice suits it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facefold.datasets.dataset import RawData
from facefold.errors import UserError
from facefold.faces import Detector, best_detector, follow_largest, load_detector
from facefold.media import MediaError
from facefold.parallel import map_spans
from facefold.progress import SILENT, Progress

MOST_MISSED = 0.2
# A face's side over its image's. The medians of studio portraits are 0.3 to 0.4, of JAFFE's
# close ones 0.6, and of crops from 0.85 up.
WHOLE_PHOTO, CROP = 0.5, 0.8
_BATCH, _LARGEST_SAMPLE = 20, 200


def with_detector(
    raw: RawData, cropped: bool, default: str | None, strict: bool, progress: Progress
) -> RawData:
    """`raw`, with its detector named. One that the user named is obeyed, and is not checked.

    `default` is a bundle's own detector. Unless `strict`, a poor choice only gives a notice.
    """
    stated = raw.preparation
    is_named = "detector" in stated.model_fields_set
    if cropped and (stated.detector_weights or (is_named and stated.detector != "none")):
        raise UserError("Face crops need no detector; drop it, or drop --cropped.")
    if is_named:
        return raw
    if cropped or raw.cropped:
        changes = {"detector": "none", "detector_weights": None}
        fault = None if raw.cropped else _fault_of_crops(raw)
    elif stated.detector_weights:  # As in `predict`, weights alone are YuNet's.
        changes, fault = {"detector": "dlib" if default == "dlib" else "yunet"}, None
    else:
        detector = _default_detector(default, progress)
        changes, fault = {"detector": detector.name}, _fault_of_detector(raw, detector)
    if fault and strict:
        raise UserError(fault)
    if fault:
        progress.notice(fault)
    return replace(raw, preparation=stated.model_copy(update=changes))


def _default_detector(own: str | None, progress: Progress) -> Detector:
    if own is None or own == "none":
        return best_detector(progress)
    return load_detector(own, None, progress)


def _fault_of_crops(raw: RawData) -> str | None:
    """Viola-Jones serves here, since face crops should need no download."""
    sizes = next(_face_sizes(raw, load_detector("viola-jones"), frames=1))
    found = [size for size in sizes if size]
    small = sum(size < WHOLE_PHOTO for size in found)
    if small <= max(len(found) / 2, len(sizes) / 5):
        return None
    return (
        f"The images of {raw.name} are whole photos, where a face spans {np.median(found):.0%} "
        "of the side; drop --cropped (for a test set, --test-cropped), or pass --detector none "
        "to use them whole."
    )


def _fault_of_detector(raw: RawData, detector: Detector) -> str | None:
    sizes: list[float] = []
    for batch in _face_sizes(raw, detector, raw.preparation.frames if raw.clips else 1):
        sizes += batch
        spread = math.sqrt(len(sizes) * MOST_MISSED * (1 - MOST_MISSED))
        if abs(sizes.count(0) - MOST_MISSED * len(sizes)) > 2 * spread:
            break  # More samples would hardly change the answer.
    found = [size for size in sizes if size]
    if len(found) > len(sizes) / 5 and np.median(found) >= CROP:
        return (
            f"The images of {raw.name} are face crops already; pass --cropped (for a test set, "
            f"--test-cropped), or --detector {detector.name} to crop them again."
        )
    if sizes.count(0) <= MOST_MISSED * len(sizes):
        return None
    better = "" if detector.name == "yunet" else "--detector yunet for turned heads, "
    return (
        f"{detector.name} found no face in {sizes.count(0)} of {len(sizes)} samples of {raw.name}; "
        f"pass --cropped if they are face crops, {better}or --detector {detector.name} to go on "
        "without those faces."
    )


def _face_sizes(raw: RawData, detector: Detector, frames: int) -> Iterator[list[float]]:
    """Batches of random samples: each face's side over its image's, or 0 if none is found."""
    rows = np.random.default_rng(0).permutation(len(raw.manifest))[:_LARGEST_SAMPLE]
    for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):

        def measure(span: slice, batch: np.ndarray = batch) -> float | None:
            return _face_size(raw, int(batch[span.start]), detector, frames)

        sizes = map_spans(measure, len(batch), 1, "Sampling", SILENT)
        yield [size for size in sizes if size is not None]


def _face_size(raw: RawData, row: int, detector: Detector, frames: int) -> float | None:
    for count in sorted({1, frames}):  # One frame of a clip is mostly enough.
        try:
            images = [frame.pixels for frame in raw.frames(row, count)]
        except MediaError:
            return None  # It is counted when its turn comes.
        if face := next(filter(None, follow_largest(detector, images)), None):
            return face.box[2] / math.sqrt(math.prod(images[0].shape[:2]))
    return 0
