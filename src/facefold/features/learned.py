"""A learned descriptor: how the maps of a network trained on FER+ stand and move over a clip."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from facefold.networks.ferplus import pretrained_swiftnet
from facefold.networks.frozen import Frozen
from facefold.networks.tensors import to_images

_SIDE = 56  # A larger face is seen at this size and at its own.
_MOST_CELLS = 7  # A side of a map, beyond which it is halved.
_CHANGE_WEIGHT = 0.5


class LearnedDescriptor(Frozen):
    """uint8 grey clips (B, T, S, S, 1) to (B, D)."""

    def __init__(self) -> None:
        super().__init__()
        encoder = pretrained_swiftnet()
        self.stages = torch.nn.ModuleList([encoder[:4], encoder[4:6], encoder[6:]])

    def forward(self, clips: Tensor) -> Tensor:
        count, side = clips.shape[1:3]
        layers = self._maps(clips, min(side, _SIDE))
        if side > _SIDE:  # The first stage's maps are then too fine to hold between people.
            layers += self._maps(clips, side)[1:]
        parts = []
        for maps in layers:
            parts += _summaries(_flattened(maps).unflatten(0, (2, -1, count)))
        # The length, and so the SVM's best cost, is the same for any number of layers.
        return torch.cat(parts, 1) * (2 / len(layers)) ** 0.5

    def _maps(self, clips: Tensor, side: int) -> list[Tensor]:
        """Each stage's maps, of all frames and then of their mirror images."""
        images = to_images(clips, side)
        maps, layers = torch.cat([images, images.flip(-1)]), []
        for stage in self.stages:
            maps = stage(maps)
            layers.append(maps)
        return layers


def _flattened(maps: Tensor) -> Tensor:
    maps = maps.relu()
    if maps.shape[-1] > _MOST_CELLS:
        maps = avg_pool2d(maps, 2)
    return maps.sqrt().flatten(1)  # The root keeps a few strong responses from drowning the rest.


def _summaries(frames: Tensor) -> list[Tensor]:
    """(views, B, T, D) to parts (B, D). The changes from each end take out the resting face."""
    count = frames.shape[2]
    mean = frames.mean(2)
    if count == 1:
        return [_unit(mean)]
    deviation = (frames - mean[:, :, None]).square().mean(2).sqrt()
    middle = frames[:, :, count // 4 : count - count // 4].mean(2)
    levels = [_unit(part) for part in (mean, deviation, frames.amax(2))]
    return levels + [_CHANGE_WEIGHT * _unit(middle - frames[:, :, end]) for end in (0, -1)]


def _unit(views: Tensor) -> Tensor:
    # The floor keeps a clip without motion from scaling its rounding errors up to length 1.
    return normalize(views.sum(0), eps=0.2)
