"""The shipped model's encoder, as trained on FER+: a descriptor, and a start for fine-tuning."""

from typing import Any

import torch
from torch import nn

from facefold.networks.encoders import swiftnet
from facefold.settings.defaults import PACKAGE

MODEL = PACKAGE / "inference" / "everyday" / "model.onnx"
# It stands here so that new weights change the code, and with it every result that used them.
MODEL_SHA256 = "8a557576a107f3b6323a5b2e91cf9cb06b83c55f45f9c7e670679452f302101f"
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
