"""Random changes to a whole batch at once. All frames of a clip get the same change."""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, interpolate

from facefold.settings.training import Augment


def augment(clips: Tensor, limits: Augment) -> Tensor:
    """Float clips (B, T, C, S, S) in [0, 1] to the same."""
    images = clips.flatten(1, 2)
    if limits.mirror or limits.rotation or limits.zoom or limits.shift:
        images = _warp(images, limits)
    if limits.light:
        contrast, brightness = _spread(images, 2).view(2, -1, 1, 1, 1) * limits.light
        images = torch.addcmul(0.5 + (brightness - 1 - contrast) / 2, images, 1 + contrast)
        images = images.clamp_(0, 1)
    if limits.erase:
        images = _erase(images, limits.erase)
    return images.view_as(clips)


def mix(inputs: Tensor, shares: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Mixup (Zhang et al., 2018): blend each sample and its target with its neighbour's."""
    weight = float(torch.distributions.Beta(alpha, alpha).sample())
    return inputs.lerp(inputs.roll(1, 0), weight), shares.lerp(shares.roll(1, 0), weight)


def shrink(clips: Tensor, side: int) -> Tensor:
    images = interpolate(clips.flatten(0, 1), (side, side), mode="bilinear", antialias=True)
    return images.unflatten(0, clips.shape[:2])


def _spread(images: Tensor, count: int) -> Tensor:
    """(count, B) values, uniform in [-1, 1]."""
    return torch.rand(count, len(images), device=images.device) * 2 - 1


def _warp(images: Tensor, limits: Augment) -> Tensor:
    angle, zoom, across, down, side = _spread(images, 5)
    angle, zoom = angle * math.radians(limits.rotation), 1 + zoom * limits.zoom
    cos, sin = angle.cos() * zoom, angle.sin() * zoom
    mirror = torch.where(side < 0, -1, 1) if limits.mirror else 1
    shift = 2 * limits.shift  # The grid runs from -1 to 1.
    rows = [cos * mirror, -sin, across * shift, sin * mirror, cos, down * shift]
    grid = affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(images.shape), False)
    return grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def _erase(images: Tensor, chance: float) -> Tensor:
    """Cover a rectangle with sides of 15% to 45% of the image in grey."""
    x, y, width, height, draw = _spread(images, 5).view(5, -1, 1, 1, 1)
    line = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    across = ((line - x).abs() < 0.3 + 0.15 * width) & (draw < 2 * chance - 1)
    down = (line[:, None] - y).abs() < 0.3 + 0.15 * height
    return images.masked_fill(across & down, 0.5)
