"""Our own convolutional encoders: images (B, C, S, S) in [0, 1] to maps (B, D, h, w)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, normalize

from facefold.errors import UserError
from facefold.networks import winograd


class Centre(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return (images - 0.5) * 4


class Convolution(nn.Sequential):
    """With normalisation and activation. Pooling first leaves a quarter of the values to them."""

    def __init__(
        self,
        before: int,
        after: int,
        kernel: int = 3,
        stride: int = 1,
        pool: bool = False,
        silu: bool = False,
    ) -> None:
        super().__init__(
            nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False),
            nn.MaxPool2d(2) if pool else nn.Identity(),
            nn.BatchNorm2d(after),
            nn.SiLU() if silu else nn.ReLU(inplace=True),
        )
        self.suits_winograd = (kernel, stride) == (3, 1)

    def forward(self, maps: Tensor) -> Tensor:
        if not (self.suits_winograd and winograd.pays(maps)):
            maps = super().forward(maps)
            if maps.requires_grad and winograd.pays(maps):
                # The next layer's gradient comes back in its own layout, and mixing two is slow.
                maps.register_hook(lambda grad: grad.contiguous(memory_format=torch.channels_last))
            return maps
        convolution, pool, norm, activation = self
        # Memory stays as (h, w, B, C) from layer to layer. Pooling and normalising each get a
        # view of it that looks channels-last, for which they have fast kernels.
        maps = winograd.convolve(maps.permute(2, 3, 0, 1), convolution.get_parameter("weight"))
        pooled = pool(maps.flatten(2)[None].permute(0, 3, 1, 2))  # (1, B * C, h, w)
        maps = pooled.permute(0, 2, 3, 1).view(*pooled.shape[2:], *maps.shape[2:])
        return activation(norm(maps.permute(0, 3, 1, 2))).permute(3, 1, 0, 2)


def convnet(channels: int, widths: Sequence[int] = (16, 32, 64, 128)) -> nn.Sequential:
    """Plain blocks of convolution, pooling and normalisation, each halving the image."""
    blocks = [Convolution(a, b, pool=True) for a, b in pairwise(widths)]
    return nn.Sequential(Centre(), Convolution(channels, widths[0], 5, stride=2), *blocks)


class Residual(nn.Module):
    def __init__(self, width: int, silu: bool) -> None:
        super().__init__()
        self.branch = nn.Sequential(*(Convolution(width, width, silu=silu) for _ in range(2)))

    def forward(self, maps: Tensor) -> Tensor:
        return self.branch(maps) + maps  # The sum takes the memory layout of its first term.


class Whitening(nn.Module):
    """Each 4x4 patch as its lowest cosine frequencies, at equal strength, split by their sign.

    The cosines decorrelate natural images almost as their principal components would, and need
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

    def forward(self, images: Tensor) -> Tensor:
        return self.norm(conv2d(images, self.filters, stride=2, padding=1)).relu()


def swiftnet(
    channels: int,
    widths: Sequence[int] = (32, 64, 128, 192),
    depths: Sequence[int] = (1, 1, 1),
    whiten: bool = False,
    silu: bool = False,
) -> nn.Sequential:
    """A residual network that spends little at full resolution, where a CPU is slowest."""
    stem = Whitening(channels, widths[0]) if whiten else Convolution(channels, widths[0], 5, 2)
    layers: list[nn.Module] = [Centre(), stem]
    for before, after, depth in zip(widths, widths[1:], depths, strict=False):
        layers.append(Convolution(before, after, pool=True, silu=silu))
        layers += [Residual(after, silu) for _ in range(depth)]
    return nn.Sequential(*layers)


ENCODERS = {"convnet": convnet, "swiftnet": swiftnet}
