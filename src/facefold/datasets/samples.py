"""Reading one sample, and cropping its face."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from facefold.datasets import RawData
from facefold.datasets.framing import Framing, portrait_shape
from facefold.datasets.originals import ORIGINAL, describe_original
from facefold.faces import Detector, crop_face, follow_largest
from facefold.features.pixels import resize
from facefold.media import MediaError


@dataclass(frozen=True)
class Sample:
    crops: np.ndarray  # (T, S, S, C)
    digest: str
    status: str
    original: np.ndarray
    aligned: bool = False
    framing: Framing | None = None


def sample_reader(
    dataset: RawData, rows: np.ndarray, detector: Detector, shape: tuple[int, ...], align: bool
) -> Callable[[int], Sample]:
    """Gives each row's sample. A few stills are searched first, to learn how they are framed."""
    probed: dict[int, Sample] = {}

    def probe(number: int) -> Framing | None:
        probed[rows[number]] = _sample(dataset, rows[number], detector, shape, align)
        return probed[rows[number]].framing

    portraits = None
    if not dataset.clips and detector.name != "none":
        portraits = portrait_shape(probe, len(rows))
    return lambda row: probed.get(row) or _sample(dataset, row, detector, shape, align, portraits)


def _sample(
    dataset: RawData,
    row: int,
    detector: Detector,
    shape: tuple[int, ...],
    align: bool,
    portraits: tuple[int, ...] | None = None,
) -> Sample:
    count, size = shape[:2]
    try:
        read = dataset.frames(row, count)
    except MediaError as error:
        cause = str(error).replace(str(dataset.root), ".")
        blank, nothing = np.zeros(shape, np.uint8), np.zeros((), ORIGINAL)
        return Sample(blank, f"unreadable {row}", f"unreadable: {cause}", nothing)
    frames = [frame.pixels for frame in read]
    digest = hashlib.sha256(str(frames[0].shape).encode())
    for pixels in frames:
        digest.update(np.ascontiguousarray(pixels).data)

    if frames[0].shape[:2] == portraits:
        detector = detector.for_portraits()
    faces = follow_largest(detector, frames)
    seen = [
        (number, crop_face(pixels, face, size, align))
        for number, (pixels, face) in enumerate(zip(frames, faces, strict=True))
        if face
    ]
    # Without a face the whole image is kept, for the audit and the contact sheet alone.
    status = "ok" if seen else "no face"
    seen = seen or [(number, resize(pixels, size)) for number, pixels in enumerate(frames)]
    crops = np.empty(shape, np.uint8)
    for number in range(count):  # A frame that lost the face repeats the nearest that had it.
        crops[number] = min(seen, key=lambda s: abs(s[0] - number))[1].reshape(size, size, -1)
    aligned = align and any(face and face.eyes is not None for face in faces)
    original = describe_original(dataset, row, read)
    framing = Framing(frames[0].shape[:2], faces[0].box[2] if faces[0] else None)
    return Sample(crops, digest.hexdigest()[:32], status, original, aligned, framing)
