"""Winograd's method against torch's own convolutions, in float32 on the CPU."""

from unittest.mock import patch

import torch

from benchmarks.speed.timing import seconds
from benchmarks.speed.training import swift
from facefold.models.neural.building import build_network
from facefold.models.neural.own_code import Sizes
from facefold.networks import winograd
from facefold.networks.encoders import Convolution
from facefold.networks.hardware import freed_memory_kept

LAYERS = ((64, 12), (128, 6), (192, 3))  # The widths and sides of `swift`'s residual blocks.


@patch.object(winograd, "SUITS_PROCESSOR", True)  # To show whether it does.
@freed_memory_kept()  # As in a training.
def run(bench):
    batch = 32 if bench.scale == 1 else 160  # The least that it is used on, and `swift`'s own.
    for width, side in LAYERS:
        # As the layer before leaves them, each in the layout that suits it.
        maps = torch.randn(side, side, batch, width).permute(2, 3, 0, 1)
        usual = maps.contiguous(memory_format=torch.channels_last)
        layer = Convolution(width, width).to(memory_format=torch.channels_last)
        what = f"A layer of {width} channels on {batch} maps of {side}x{side}"
        compare(bench, what, layer, maps.requires_grad_(), usual.requires_grad_())
    network = build_network(swift(), Sizes((1, 48, 48, 1), 7)).encoder
    images = torch.rand(batch, 1, 48, 48)
    compare(bench, f"`swift`'s encoder on {batch} images", network, images, images)


def compare(bench, what, network, inputs, usual_inputs):
    def passes(values):
        outputs = network(values)
        outputs.backward(outputs.detach())
        return outputs.detach()

    def timed_passes(values):
        outputs = passes(values)  # The first sets the kernels up.
        return outputs, 1000 * seconds(lambda: passes(values), repeats=7)

    outputs, ours = timed_passes(inputs)
    for layer in network.modules():
        layer.suits_winograd = False
    expected, theirs = timed_passes(usual_inputs)
    error = (outputs - expected).norm() / expected.norm()
    bench.show(f"{what}, forward and back (error {error:.0e})", ours, "`conv2d`", theirs, "ms")
