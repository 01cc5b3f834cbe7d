"""Our own convolutional encoders: pictures (B, C, S, S) in [0, 1] to maps (B, D, h, w)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, normalize

from facefold.errors import UserError


class Centre(nn.Module):
    def forward(self, pictures: Tensor) -> Tensor:
        return (pictures - 0.5) * 4


def _convolution(
    before: int, after: int, kernel: int = 3, stride: int = 1, pool: bool = False
) -> nn.Sequential:
    # Pooling first leaves a quarter of the values to normalise.
    return nn.Sequential(
        nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False),
        nn.MaxPool2d(2) if pool else nn.Identity(),
        nn.BatchNorm2d(after),
        nn.ReLU(inplace=True),
    )


def convnet(channels: int, widths: Sequence[int] = (16, 32, 64, 128)) -> nn.Sequential:
    """Plain blocks of convolution, pooling and normalisation, each halving the picture."""
    blocks = [_convolution(a, b, pool=True) for a, b in pairwise(widths)]
    return nn.Sequential(Centre(), _convolution(channels, widths[0], 5, stride=2), *blocks)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_convolution(width, width), _convolution(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.branch(maps)


class Whitening(nn.Module):
    """Each 4x4 patch as its lowest cosine frequencies, at equal strength, split by their sign.

    The cosines decorrelate natural pictures almost as their principal components would, and need
    no data. The filters are fixed, which spares the costliest layer's backward pass.
    """

    filters: Tensor

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        if width % 2 or width > 32 * channels:
            raise UserError(
                f"With whiten, the first of model.args.widths is even, up to {32 * channels}."
            )
        steps = torch.arange(4)
        waves = normalize(torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / 4))
        filters = torch.einsum("uy,vx,ab->uvabyx", waves, waves, torch.eye(channels)).flatten(0, 2)
        frequencies = (steps[:, None] ** 2 + steps**2).flatten().repeat_interleave(channels)
        lowest = filters[frequencies.argsort(stable=True)[: width // 2]]
        self.register_buffer("filters", torch.cat([lowest, -lowest]), persistent=False)
        self.norm = nn.BatchNorm2d(width, eps=5e-3, affine=False)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.norm(conv2d(pictures, self.filters, stride=2, padding=1)).relu()


def swiftnet(
    channels: int,
    widths: Sequence[int] = (32, 64, 128, 192),
    depths: Sequence[int] = (1, 1, 1),
    whiten: bool = False,
) -> nn.Sequential:
    """A residual network that spends little at full resolution, where a CPU is slowest."""
    stem = Whitening(channels, widths[0]) if whiten else _convolution(channels, widths[0], 5, 2)
    layers: list[nn.Module] = [Centre(), stem]
    for before, after, depth in zip(widths, widths[1:], depths, strict=False):
        layers += [_convolution(before, after, pool=True), *(Residual(after) for _ in range(depth))]
    return nn.Sequential(*layers)


ENCODERS = {"convnet": convnet, "swiftnet": swiftnet}
