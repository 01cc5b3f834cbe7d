"""The tensor shapes on either side of an encoder, frozen or trainable."""

import torch
from torch import Tensor, nn


def layout(device: torch.device) -> torch.memory_format:
    """Channels-last is the fastest, but on an Apple GPU its average pooling has wrong gradients
    (pytorch/pytorch#175190), and on older macOS so has its ReLU (#107214)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def laid_out(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=layout(images.device))


def to_images(clips: Tensor, size: int) -> Tensor:
    """uint8 clips (B, T, S, S, C) as float images (B * T, C, size, size) in [0, 1]."""
    images = clips.flatten(0, 1).permute(0, 3, 1, 2).float() / 255
    if images.shape[-1] != size:
        images = nn.functional.interpolate(images, (size, size), mode="bilinear")
    return images


def to_inputs(values: Tensor, size: int) -> Tensor:
    """Stored values as a network takes them: clips (B, T, C, size, size) in [0, 1], or floats."""
    if values.ndim != 5:
        return values.float()
    return to_images(values, size).unflatten(0, values.shape[:2])


def to_soft(labels: Tensor, classes: int) -> Tensor:
    """Class numbers (B,) as soft labels (B, classes). Soft labels stay as they are."""
    return labels if labels.ndim == 2 else nn.functional.one_hot(labels, classes).float()


def to_sequence(maps: Tensor, frames: int) -> Tensor:
    """Maps (B * T, D, h, w) as (B, steps, D): a clip's frames, or the rows of a still's map."""
    if frames == 1:
        return maps.mean(3).transpose(1, 2)
    return maps.mean((2, 3)).unflatten(0, (-1, frames))
