"""The shipped model's encoder, as trained on FER+: a descriptor, and a start for fine-tuning."""

from typing import Any

import torch
from torch import nn

from facefold.networks.encoders import swiftnet
from facefold.shipped import MODEL

ARGS: dict[str, Any] = {
    "widths": [16, 64, 128, 192],
    "depths": [1, 1, 1],
    "whiten": True,
    "silu": True,
}


def pretrained_swiftnet() -> nn.Sequential:
    import onnx

    stored = {
        tensor.name.partition("encoder.")[2]: onnx.numpy_helper.to_array(tensor)
        for tensor in onnx.load(MODEL).graph.initializer
    }
    encoder = swiftnet(1, **ARGS)
    for key, weight in encoder.state_dict().items():
        if not key.endswith("num_batches_tracked"):
            weight.copy_(torch.tensor(stored[key]))
    return encoder
