"""A learned descriptor: how the maps of a network trained on FER+ stand and move over a clip."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from facefold.networks.encoders import swiftnet
from facefold.networks.frozen import Frozen
from facefold.networks.tensors import to_pictures

# docs/methods.md has the command that trains it. Its hash stands here so that new weights change
# the code, and with it every result that used them.
WEIGHTS = Path(__file__).with_name("swift-ferplus.safetensors")
WEIGHTS_SHA256 = "c4ad356499bda95e824a9b1783a94f2509e9eee79cea115bb76bde972abe12b7"

_MIDDLE = 6  # The layers up to the end of the second of the three stages.
_CHANGE_WEIGHT = 0.5


class LearnedDescriptor(Frozen):
    """uint8 grey clips (B, T, S, S, 1) to (B, D)."""

    def __init__(self) -> None:
        super().__init__()
        encoder, state = swiftnet(1), load_file(WEIGHTS)
        encoder.load_state_dict({key: state[f"encoder.{key}"] for key in encoder.state_dict()})
        self.lower, self.upper = encoder[:_MIDDLE], encoder[_MIDDLE:]

    def forward(self, clips: Tensor) -> Tensor:
        middle = self.lower(to_pictures(clips, clips.shape[2]))
        # The root keeps a few strong responses from drowning the rest.
        layers = [
            maps.sqrt().flatten(1).unflatten(0, (-1, clips.shape[1]))
            for maps in (middle, self.upper(middle))
        ]
        return torch.cat([part for frames in layers for part in _summaries(frames)], 1)


def _summaries(frames: Tensor) -> list[Tensor]:
    """(B, T, D) to parts (B, D). The changes from each end take the resting face out of it."""
    count = frames.shape[1]
    if count == 1:
        return [_unit(frames[:, 0])]
    centre = frames[:, count // 4 : count - count // 4].mean(1)
    levels = [_unit(part) for part in (frames.mean(1), frames.std(1, correction=0), frames.amax(1))]
    return levels + [_CHANGE_WEIGHT * _unit(centre - frames[:, end]) for end in (0, -1)]


def _unit(vectors: Tensor) -> Tensor:
    # The floor keeps a clip without motion from scaling its rounding errors up to length 1.
    return torch.nn.functional.normalize(vectors, eps=0.1)
