"""Applying an extraction to face crops."""

from importlib.metadata import version
from typing import TYPE_CHECKING

import cv2
import numpy as np

from facefold.errors import UserError, suggest
from facefold.features.descriptors import DESCRIPTORS
from facefold.features.preprocessing import Preprocessing
from facefold.settings.recipe import SWIFT, Extraction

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
        name = extraction.descriptor
        descriptor = DESCRIPTORS.get(name or "")
        self.frames = min(extraction.frames, source[0])
        self.side = min(extraction.size, source[1])
        if descriptor:
            self.side -= self.side % descriptor.multiple
        self.preprocessing = Preprocessing(
            self.side,
            extraction.grey or source[3] == 1 or is_always_grey(name),
            self.frames,
            extraction.equalise,
            name if descriptor else None,
            extraction.radius,
        )
        self.network = None if descriptor else _network(extraction)

    def __call__(self, faces: np.ndarray) -> np.ndarray:
        values = self.preprocessing(faces)
        return values if self.network is None else self.network.extract(values)


def has_network(extraction: Extraction) -> bool:
    return bool(extraction.backbone) or extraction.descriptor not in (None, *DESCRIPTORS)


def library_versions(extraction: Extraction) -> list[str]:
    """Of those that compute it. timm's also decides which weights a model's name stands for."""
    names = ("numpy", "torch", "timm") if has_network(extraction) else ("numpy",)
    return [cv2.__version__, *map(version, names)]


def idle_inputs(descriptor: str | None, clips: bool) -> list[str]:
    """The settings of `input` that would have no effect."""
    acts = {
        "frames": clips,
        "grey": not is_always_grey(descriptor),
        "radius": descriptor in DESCRIPTORS and DESCRIPTORS[descriptor].has_radius,
        "weights": is_timm(descriptor),
    }
    return [key for key in acts if not acts[key]]


def is_always_grey(descriptor: str | None) -> bool:
    return descriptor == SWIFT or (descriptor in DESCRIPTORS and DESCRIPTORS[descriptor].grey)


def is_timm(descriptor: str | None) -> bool:
    return descriptor not in (None, SWIFT, *DESCRIPTORS)


def check_descriptor(name: str | None) -> None:
    if is_timm(name):
        import timm

        if not timm.is_model(str(name)):
            cure = suggest(str(name), [*DESCRIPTORS, SWIFT, *timm.list_models()])
            if not cure.startswith("did you mean"):
                cure = f"choose {', '.join(DESCRIPTORS)}, {SWIFT}, or the name of a timm model."
            raise UserError(f"input.descriptor: there is no '{name}'; {cure}")


def _network(extraction: Extraction) -> "Frozen | None":
    if extraction.descriptor == SWIFT:
        from facefold.features.learned import LearnedDescriptor

        return LearnedDescriptor()
    if extraction.descriptor:
        from facefold.features.pooled import PooledBackbone

        check_descriptor(extraction.descriptor)
        return PooledBackbone(extraction.descriptor, extraction.size, extraction.weights)
    if extraction.backbone:
        from facefold.networks.backbone import FrozenBackbone

        return FrozenBackbone(extraction.backbone, extraction.size, extraction.weights)
    return None
