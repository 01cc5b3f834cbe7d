"""Averaging logits: over several networks, and over several views of an image."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MARGIN = 1 / 24  # Of the side, cut from each edge for the closer views.


class Ensemble(nn.Module):
    """Networks that train side by side, each on its own loss and its own augmentation."""

    def __init__(self, networks: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(networks)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.stack([member(inputs) for member in self.members]).mean(0)

    def embed(self, inputs: Tensor) -> Tensor:
        return torch.cat([member.embed(inputs) for member in self.members], 1)


def members(network: nn.Module) -> list[nn.Module]:
    return list(network.members) if isinstance(network, Ensemble) else [network]


class Views(nn.Module):
    """A network's mean logits for clips as they are, mirrored, and both again from closer."""

    def __init__(self, network: nn.Module, count: int) -> None:
        super().__init__()
        self.network, self.count = network, count

    def forward(self, clips: Tensor) -> Tensor:
        views = [clips, _closer(clips)] if self.count == 4 else [clips]
        if self.count > 1:
            views += [view.flip(-1) for view in views]
        return torch.stack([self.network(view) for view in views]).mean(0)


def _closer(clips: Tensor) -> Tensor:
    side = clips.shape[-1]
    margin = round(side * _MARGIN)
    centres = clips.flatten(0, 1)[..., margin:-margin, margin:-margin]
    return nn.functional.interpolate(centres, (side, side), mode="bilinear").reshape(clips.shape)
