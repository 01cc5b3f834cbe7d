"""Applying an extraction to face crops."""

from collections.abc import Callable
from functools import partial

import numpy as np

from facefold.features import lbp
from facefold.features.hog import hog
from facefold.features.pixels import preprocess, spread
from facefold.settings.recipe import Extraction


class Extractor:
    """uint8 faces (N, T, S, S, C) to one of:

    - a descriptor of all the frames, float32 (N, D);
    - a frozen backbone's sequence, float16 (N, steps, D);
    - pixels, uint8 (N, frames, side, side, channels).

    `source` is the (T, S, S, C) of the training faces. Nothing is stored larger than they are:
    enlarging adds no information, so networks do it batch by batch and descriptors not at all.
    Faces from another set come out in the same shape, whatever their own.
    """

    def __init__(self, extraction: Extraction, source: tuple[int, ...]) -> None:
        self.frames = min(extraction.frames, source[0])
        self.side = min(extraction.size, source[1])
        self.grey = extraction.grey or source[3] == 1 or extraction.descriptor is not None
        self.equalise = extraction.equalise
        self._finish: Callable[[np.ndarray], np.ndarray] = np.asarray
        if extraction.descriptor == "swift":
            from facefold.features.learned import LearnedDescriptor

            self._finish = LearnedDescriptor()
        elif extraction.descriptor:
            self.side -= self.side % lbp.BLOCK
            patterns = partial(lbp.lbp, radius=extraction.radius)
            describe = hog if extraction.descriptor == "hog" else patterns
            self._finish = partial(_mean_descriptor, describe)
        elif extraction.backbone:
            from facefold.features.backbone import FrozenBackbone

            self._finish = FrozenBackbone(extraction.backbone, extraction.size, extraction.weights)

    def __call__(self, faces: np.ndarray) -> np.ndarray:
        chosen = spread(faces.shape[1], self.frames)
        pixels = [
            [preprocess(clip[frame], self.side, self.grey, self.equalise) for frame in chosen]
            for clip in faces
        ]
        return self._finish(np.array(pixels))


def _mean_descriptor(describe: Callable[[np.ndarray], np.ndarray], clips: np.ndarray) -> np.ndarray:
    count, frames, side = clips.shape[:3]
    return describe(clips.reshape(-1, side, side)).reshape(count, frames, -1).mean(1)
