"""Random changes to a whole batch at once. All frames of a clip get the same change."""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, interpolate

from facefold.settings.training import Augment


def augment(clips: Tensor, limits: Augment) -> Tensor:
    """Float clips (B, T, C, S, S) in [0, 1] to the same."""
    pictures = clips.flatten(1, 2)
    if limits.mirror or limits.rotation or limits.zoom or limits.shift:
        pictures = _warp(pictures, limits)
    if limits.light:
        contrast, brightness = _spread(pictures, 2).view(2, -1, 1, 1, 1) * limits.light
        pictures = torch.addcmul(0.5 + (brightness - 1 - contrast) / 2, pictures, 1 + contrast)
        pictures = pictures.clamp_(0, 1)
    if limits.erase:
        pictures = _erase(pictures, limits.erase)
    return pictures.view_as(clips)


def mix(inputs: Tensor, shares: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Mixup (Zhang et al., 2018): blend each sample and its target with its neighbour's."""
    weight = float(torch.distributions.Beta(alpha, alpha).sample())
    return inputs.lerp(inputs.roll(1, 0), weight), shares.lerp(shares.roll(1, 0), weight)


def shrink(clips: Tensor, side: int) -> Tensor:
    pictures = interpolate(clips.flatten(0, 1), (side, side), mode="bilinear", antialias=True)
    return pictures.unflatten(0, clips.shape[:2])


def _spread(pictures: Tensor, count: int) -> Tensor:
    """(count, B) values, uniform in [-1, 1]."""
    return torch.rand(count, len(pictures), device=pictures.device) * 2 - 1


def _warp(pictures: Tensor, limits: Augment) -> Tensor:
    angle, zoom, across, down, side = _spread(pictures, 5)
    angle, zoom = angle * math.radians(limits.rotation), 1 + zoom * limits.zoom
    cos, sin = angle.cos() * zoom, angle.sin() * zoom
    mirror = torch.where(side < 0, -1, 1) if limits.mirror else 1
    shift = 2 * limits.shift  # The grid runs from -1 to 1.
    rows = [cos * mirror, -sin, across * shift, sin * mirror, cos, down * shift]
    grid = affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(pictures.shape), False)
    return grid_sample(pictures, grid, padding_mode="reflection", align_corners=False)


def _erase(pictures: Tensor, chance: float) -> Tensor:
    """Cover a rectangle with sides of 15% to 45% of the picture in grey."""
    x, y, width, height, draw = _spread(pictures, 5).view(5, -1, 1, 1, 1)
    line = torch.linspace(-1, 1, pictures.shape[-1], device=pictures.device)
    across = ((line - x).abs() < 0.3 + 0.15 * width) & (draw < 2 * chance - 1)
    down = (line[:, None] - y).abs() < 0.3 + 0.15 * height
    return pictures.masked_fill(across & down, 0.5)
