"""A learned descriptor: how the maps of `swift`, trained on FER+, stand and move over a clip."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from facefold.features.encoders import swiftnet
from facefold.features.hardware import best_device
from facefold.features.tensors import to_pictures

# docs/methods.md has the command that trains it. Its hash stands here so that new weights change
# the code, and with it every result that used them.
WEIGHTS = Path(__file__).with_name("swift-ferplus.safetensors")
WEIGHTS_SHA256 = "c4ad356499bda95e824a9b1783a94f2509e9eee79cea115bb76bde972abe12b7"

_MIDDLE = 6  # The layers up to the end of the second of the three stages.
_CHANGE_WEIGHT = 0.5


class LearnedDescriptor:
    """uint8 grey clips (B, T, S, S, 1) to float32 (B, D)."""

    def __init__(self) -> None:
        self.device = best_device()
        encoder, state = swiftnet(1), load_file(WEIGHTS)
        encoder.load_state_dict({key: state[f"encoder.{key}"] for key in encoder.state_dict()})
        self.encoder = encoder.eval().to(self.device).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, clips: np.ndarray) -> np.ndarray:
        pictures = to_pictures(torch.from_numpy(clips).to(self.device), clips.shape[2])
        middle = self.encoder[:_MIDDLE](pictures)
        top = self.encoder[_MIDDLE:](middle)
        # The root keeps a few strong responses from drowning the rest.
        layers = [maps.sqrt().reshape(*clips.shape[:2], -1).cpu().numpy() for maps in (middle, top)]
        return np.concatenate([part for frames in layers for part in _summaries(frames)], axis=1)


def _summaries(frames: np.ndarray) -> list[np.ndarray]:
    """(B, T, D) to parts (B, D). The changes from each end take the resting face out of it."""
    count = frames.shape[1]
    if count == 1:
        return [_unit(frames[:, 0])]
    centre = frames[:, count // 4 : count - count // 4].mean(1)
    levels = [_unit(part) for part in (frames.mean(1), frames.std(1), frames.max(1))]
    return levels + [_CHANGE_WEIGHT * _unit(centre - frames[:, end]) for end in (0, -1)]


def _unit(vectors: np.ndarray) -> np.ndarray:
    # The floor keeps a clip without motion from scaling its rounding errors up to length 1.
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 0.1)
