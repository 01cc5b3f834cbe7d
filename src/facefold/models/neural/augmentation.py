"""All that changes a training batch: our augmentation, a user's, a smaller size and mixup."""

from typing import Any

import torch
from torch import Tensor, nn

from facefold.errors import UserError
from facefold.models.neural.own_code import Sizes, explained, is_required, load_callable, parameters
from facefold.networks.augment import augment, mix, shrink
from facefold.networks.process import generators_kept
from facefold.networks.tensors import to_soft
from facefold.settings.training import Training

_SMALL_SHARE = 0.6  # Of a training, spent at `training.start_size`.


class Augmentation:
    def __init__(self, training: Training, sizes: Sizes, device: torch.device) -> None:
        self.training, self.classes = training, sizes.classes
        self.own = _OwnAugmentation(training, sizes, device) if training.augmentation else None

    def __call__(self, inputs: Tensor, labels: Tensor, done: float = 1.0) -> tuple[Tensor, Tensor]:
        """`done` is the share of all steps that is taken. Frozen features are only mixed."""
        training = self.training
        with torch.autocast(inputs.device.type, enabled=False):
            if inputs.ndim == 5:
                inputs = augment(inputs, training.augment)
                if self.own:
                    inputs, labels = self.own(inputs, labels)
                if done < _SMALL_SHARE and training.start_size:
                    inputs = shrink(inputs, min(training.start_size, inputs.shape[-1]))
            if training.mixup:
                return mix(inputs, to_soft(labels, self.classes), training.mixup)
        return inputs, labels


class _OwnAugmentation:
    """It is written for images. Each frame of a clip goes through it with the same random draws."""

    def __init__(self, training: Training, sizes: Sizes, device: torch.device) -> None:
        assert training.augmentation
        self.name, self.classes = training.augmentation, sizes.classes
        self.function = load_callable(
            self.name, sizes.offered(), training.augmentation_args, "training.augmentation"
        )
        if isinstance(self.function, nn.Module):
            self.function.to(device)
        named = parameters(self.function)
        self.takes_clips = next(iter(named), None) == "clips"
        self.takes_labels = (
            "labels" in named
            or sum(map(is_required, named.values())) > 1
            or any(each.kind is each.VAR_POSITIONAL for each in named.values())  # torchvision's.
        )

    def __call__(self, clips: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self.takes_clips:
            return self._apply(clips, labels)
        *earlier, last = clips.unbind(1)
        frames = []
        for images in earlier:
            with generators_kept():
                frames.append(self._apply(images, labels)[0])
        images, labels = self._apply(last, labels)
        return torch.stack([*frames, images], 1), labels

    def _apply(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        # Copies, since it may write into them, and other frames and members need the originals.
        images, labels = images.clone(memory_format=torch.contiguous_format), labels.clone()
        with explained(self.name):
            result = self.function(images, labels) if self.takes_labels else self.function(images)
        changed = result
        if isinstance(result, tuple | list) and len(result) == 2:
            changed, labels = result
        if _shape(changed) != images.shape or not changed.is_floating_point():
            raise UserError(
                f"{self.name} must return floats of the shape that it is given, "
                f"{tuple(images.shape)}, but gave {_shape(changed)}."
            )
        if _shape(labels) not in ((len(images),), (len(images), self.classes)):
            raise UserError(
                f"{self.name} must return labels of shape {(len(images),)} or "
                f"{(len(images), self.classes)}, but gave {_shape(labels)}."
            )
        if labels.ndim == 1 and labels.is_floating_point():
            raise UserError(f"{self.name} blends class numbers; make them one-hot first.")
        return changed.float(), labels


def _shape(value: Any) -> tuple[int, ...] | str:
    return tuple(value.shape) if isinstance(value, Tensor) else f"a {type(value).__name__}"
