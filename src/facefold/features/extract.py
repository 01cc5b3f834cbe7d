"""Applying an extraction to face crops."""

from typing import TYPE_CHECKING

import numpy as np

from facefold.features import lbp
from facefold.features.preprocessing import Preprocessing
from facefold.settings.recipe import Extraction

if TYPE_CHECKING:
    from facefold.networks.frozen import Frozen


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
        classical = extraction.descriptor in ("hog", "lbp")
        self.frames = min(extraction.frames, source[0])
        self.side = min(extraction.size, source[1])
        if classical:
            self.side -= self.side % lbp.BLOCK
        self.preprocessing = Preprocessing(
            self.side,
            extraction.grey or source[3] == 1 or extraction.descriptor is not None,
            self.frames,
            extraction.equalise,
            extraction.descriptor if classical else None,
            extraction.radius,
        )
        self.network: Frozen | None = None
        if extraction.descriptor == "swift":
            from facefold.features.learned import LearnedDescriptor

            self.network = LearnedDescriptor()
        elif extraction.backbone:
            from facefold.networks.backbone import FrozenBackbone

            self.network = FrozenBackbone(extraction.backbone, extraction.size, extraction.weights)

    def __call__(self, faces: np.ndarray) -> np.ndarray:
        values = self.preprocessing(faces)
        return values if self.network is None else self.network.extract(values)
