"""Our own convolutional encoders: pictures (B, C, S, S) in [0, 1] to maps (B, D, h, w)."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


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


def swiftnet(
    channels: int, widths: Sequence[int] = (32, 64, 128, 192), depths: Sequence[int] = (1, 1, 1)
) -> nn.Sequential:
    """A residual network that spends little at full resolution, where a CPU is slowest."""
    layers: list[nn.Module] = [Centre(), _convolution(channels, widths[0], 5, stride=2)]
    for before, after, depth in zip(widths, widths[1:], depths, strict=False):
        layers += [_convolution(before, after, pool=True), *(Residual(after) for _ in range(depth))]
    return nn.Sequential(*layers)


ENCODERS = {"convnet": convnet, "swiftnet": swiftnet}
