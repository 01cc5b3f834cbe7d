"""3x3 convolutions by Winograd's method (Lavin and Gray, 2016), as plain matrix products.

A tile of 6x6 takes 64 multiplications for each pair of channels, where the direct sum takes 324.
torch has no such kernel for training on a CPU, and autograd gives this one its backward pass.
"""

from functools import cache
from math import ceil

import numpy as np
import torch
from torch import Tensor

from facefold.networks.hardware import precision

# A processor with bfloat16 has AVX-512. On AMD's, torch's convolutions use that and its matrix
# products do not, so the direct sum is the faster one. Intel's are unmeasured, but on either only
# predictions are in float32.
SUITS_PROCESSOR = precision(torch.device("cpu")) == torch.float32

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # More of them would cost float32 its accuracy.
_LARGEST_SIDE = 16  # The transforms' cost grows with the side.
_LARGEST_LINE = 1536  # Side times channels. The transformed filters grow with its square.
_LEAST_WIDTH = 32  # With fewer channels the transforms cost more than they save.
# The filters' transform costs the same for any batch, and gains little from a second thread.
_LEAST_BATCH_ALONE, _LEAST_BATCH = 16, 32


def pays(maps: Tensor) -> bool:
    """Whether to use it on (B, C, h, w). bfloat16 is too coarse for it, and a GPU has its own."""
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu") or not maps.is_cpu:
        return False
    if not SUITS_PROCESSOR:
        return False
    batch, width, side, other = maps.shape
    if batch < (_LEAST_BATCH_ALONE if torch.get_num_threads() == 1 else _LEAST_BATCH):
        return False
    return side == other <= _LARGEST_SIDE and _LEAST_WIDTH <= width <= _LARGEST_LINE / side


def convolve(maps: Tensor, weight: Tensor) -> Tensor:
    """`conv2d` with a padding of 1, from square maps (side, side, B, C) to (side, side, B, D).

    In this layout each step is one product over contiguous memory.
    """
    side, _, batch, width = maps.shape
    spread, evaluate, gather = _transforms(side, maps.dtype)
    points = len(spread)
    filters = (evaluate @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(points**2, width, -1)
    rows = (spread @ maps.reshape(side, -1)).view(points, side, -1)
    values = torch.bmm(spread.expand(points, -1, -1), rows).view(-1, batch, width)
    products = torch.bmm(values, filters).view(points, points, -1)
    rows = torch.bmm(gather.expand(points, -1, -1), products).view(points, -1)
    return (gather @ rows).view(side, side, batch, -1)


@cache
@torch.inference_mode(False)  # Training may come to use what predicting cached.
def _transforms(side: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Toom-Cook's matrices for a line of tiles: inputs to points, a 3x3 filter to pairs of
    points, and points to outputs. Cutting their edges off does the padding."""
    tiles = ceil(side / (len(_POINTS) - 1))
    tile = ceil(side / tiles)

    def powers(count: int) -> np.ndarray:
        finite = np.vander(_POINTS[: tile + 1], count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])  # The last point is infinity.

    windows = np.vstack([np.eye(tile + 2, tiles * tile + 2, n * tile) for n in range(tiles)])
    spread = np.kron(np.eye(tiles), np.linalg.inv(powers(tile + 2)).T) @ windows
    evaluate = np.tile(powers(3), (tiles, 1))
    gather = np.kron(np.eye(tiles), powers(tile).T)
    matrices = spread[:, 1 : side + 1], np.kron(evaluate, evaluate), gather[:side]
    return tuple(torch.tensor(matrix, dtype=dtype) for matrix in matrices)
