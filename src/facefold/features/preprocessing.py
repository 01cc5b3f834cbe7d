"""From face crops to pixels or a classical descriptor, in training and in a bundle alike."""

from dataclasses import dataclass

import numpy as np

from facefold.features.descriptors import DESCRIPTORS
from facefold.features.pixels import preprocess, spread


@dataclass(frozen=True)
class Preprocessing:
    """uint8 faces (N, T, S, S, C) to uint8 (N, frames, side, side, 1 or 3), or with a descriptor
    to its mean over the frames, float32 (N, D)."""

    side: int
    grey: bool
    frames: int = 1
    equalise: bool = False
    descriptor: str | None = None  # A name in DESCRIPTORS.
    radius: int = 1

    def __call__(self, faces: np.ndarray) -> np.ndarray:
        chosen = spread(faces.shape[1], self.frames)
        clips = np.array(
            [
                [preprocess(clip[frame], self.side, self.grey, self.equalise) for frame in chosen]
                for clip in faces
            ]
        )
        if self.descriptor is None:
            return clips
        images = clips.reshape(-1, *clips.shape[2:])
        values = DESCRIPTORS[self.descriptor].compute(
            images[..., 0] if self.grey else images, self.radius
        )
        return values.reshape(len(clips), self.frames, -1).mean(1)
