"""Recognising expressions in images and video."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from facefold.errors import UserError
from facefold.faces import Detector, best_detector, load_detector
from facefold.inference.bundle import Bundle, find_bundle, load_bundle
from facefold.inference.references import reference_crops
from facefold.inference.stream import Expression, Sighting, Stream, checked, classify, sight_image
from facefold.media import Frame, MediaError, is_clip, iter_frames, read_image, to_pixels
from facefold.parallel import ahead
from facefold.progress import LOGGED, Progress
from facefold.settings.defaults import SMOOTHING

ImageLike = str | PathLike[str] | np.ndarray | Image.Image

# Threads hand frames on in runs, which spares most of their switching, and the model gets a batch.
_RUN_FRAMES, _RUN_BYTES = 8, 2**23
_AHEAD = 3  # Runs that each stage of a video may lead the next by.


@dataclass(frozen=True)
class Moment:
    """One frame of a video, with its faces.

    Attributes:
        frame: Its number, from 0.
        time: Its timestamp in seconds.
        faces: An `Expression` for each face.
        pixels: The upright frame, as a uint8 array.
    """

    frame: int
    time: float
    faces: list[Expression]
    pixels: np.ndarray = field(repr=False)


class Predictor:
    """A model behind a face detector. One predictor serves any number of threads.

    Args:
        model: A bundle's folder. By default, the shipped model.
        detector: `yunet`, `viola-jones` or `dlib`. By default the one that the bundle was trained
            behind, or else YuNet, or Viola-Jones where YuNet's weights cannot be had.
        detector_weights: The file of YuNet's or dlib's model.
        cropped: Whether the images are face crops already, so that no detector runs.
        smoothing: Seconds over which a face's probabilities are averaged in video; 0 for none.
        device: `cpu` or `cuda`. By default a GPU, if the installed ONNX Runtime can use one.
        centre_on: Images, videos or a folder of one person, for a bundle that was trained with
            `centre_on`. It then answers for the largest face only.

    Attributes:
        labels: The model's classes.

    >>> (face,) = facefold.Predictor(cropped=True)("faces/P01/happiness-1.png")
    >>> face.label
    'happiness'
    """

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        *,
        detector: str | None = None,
        detector_weights: str | PathLike[str] | None = None,
        cropped: bool = False,
        smoothing: float = SMOOTHING,
        device: str | None = None,
        centre_on: ImageLike | Iterable[ImageLike] | None = None,
        progress: Progress = LOGGED,
    ) -> None:
        if not 0 <= smoothing < math.inf:
            raise UserError(f"smoothing is in seconds, from 0 up, not {smoothing}.")
        if cropped and (detector not in (None, "none") or detector_weights):
            raise UserError("Face crops need no detector; drop it, or drop --cropped.")
        self.bundle = load_bundle(find_bundle(None if model is None else Path(model)), device)
        self.labels, self.smoothing = self.bundle.labels, smoothing
        weights = Path(detector_weights) if detector_weights else None
        self.detector = _detector("none" if cropped else detector, weights, self.bundle, progress)
        if centre_on is not None or self.bundle.description.centre_on:
            self.bundle = self.bundle.centred(self._references(centre_on))

    def _references(self, sources: ImageLike | Iterable[ImageLike] | None) -> Iterator[np.ndarray]:
        if sources is None:
            name, count = self.bundle.description.name, self.bundle.description.centre_on
            raise UserError(
                f"{name} adapts to one person; give {count} or more images or videos of theirs, "
                "or a folder of them, with --centre-on."
            )
        # One image with an alpha channel must be refused, and not be read as a row an image.
        image_ends = (), (1,), (2,), (3,), (4,)
        is_batch = isinstance(sources, np.ndarray) and sources.shape[2:] not in image_ends
        is_one = isinstance(sources, str | PathLike | np.ndarray | Image.Image) and not is_batch
        for source in cast(Iterable[ImageLike], [sources] if is_one else sources):
            own = Path(source) if isinstance(source, str | PathLike) else _pixels(source)
            yield from reference_crops(own, self.bundle, self.detector)

    def __call__(self, image: ImageLike) -> list[Expression]:
        """The faces of one image, the largest first.

        Args:
            image: A file, a PIL image, or a uint8 array: (H, W, 3) in RGB order, or (H, W).
        """
        sightings = sight_image(_pixels(image), self.bundle, self.detector)
        answers = zip(sightings, classify(self.bundle, sightings), strict=True)
        return [sighting.shows(self.labels, probabilities) for sighting, probabilities in answers]

    def frames(self, path: str | PathLike[str]) -> Iterator[Moment]:
        """Each frame of a video with its faces, which are tracked and smoothed.

        Args:
            path: A video, an animation or a folder of numbered frames.
        """
        stream = self.stream()

        def look(run: list[Frame]) -> tuple[list[Frame], list[list[Sighting]]]:
            return run, [stream.look(frame.pixels, frame.time) for frame in run]

        # A sequence bundle's window is a batch already.
        runs = _runs(iter_frames(Path(path)), max(1, _RUN_FRAMES // self.bundle.crops.frames))
        for run, seen in ahead(map(look, ahead(runs, _AHEAD)), _AHEAD):
            answers = stream.read(seen, [frame.time for frame in run])
            for frame, faces in zip(run, answers, strict=True):
                yield Moment(frame.index, frame.time, faces, frame.pixels)

    def stream(self) -> Stream:
        """For frames of your own: call its `update(pixels, seconds)` with each, in order."""
        return Stream(self.bundle, self.detector, self.smoothing)


def _runs(frames: Iterator[Frame], longest: int) -> Iterator[list[Frame]]:
    run: list[Frame] = []
    try:
        for frame in frames:
            run.append(frame)
            if len(run) == longest or len(run) * frame.pixels.nbytes >= _RUN_BYTES:
                yield run
                run = []
    except MediaError:  # The frames before the damage still count.
        yield run
        raise
    yield run


def _detector(
    name: str | None, weights: Path | None, bundle: Bundle, progress: Progress
) -> Detector:
    trained = bundle.crops.detector
    if trained == "none" and name != "none":
        progress.notice(
            f"{bundle.description.name} learned from its data set's own crops; its scores hold "
            "for crops like those, with --cropped, and may not for faces that a detector finds."
        )
    # A model may lean on small habits of its detector, so the same one gives the audited accuracy.
    if trained == "dlib" or (trained == "viola-jones" and not weights):
        name = name or trained
    if name or weights:
        return load_detector(name or "yunet", weights, progress)
    return best_detector(progress)


def _pixels(image: ImageLike) -> np.ndarray:
    if isinstance(image, Image.Image):
        return to_pixels(image)
    if isinstance(image, np.ndarray):
        return checked(image)
    if (path := Path(image)).is_dir() or is_clip(path):
        raise UserError(f"{path} is not one image; for video, use `Predictor.frames`.")
    return read_image(path)
