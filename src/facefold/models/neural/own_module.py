"""Feeding a user's LightningModule, which has its own loss and optimiser."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from facefold.models.neural.augmentation import Augmentation
from facefold.models.neural.batches import Batch, Batches, Epochs
from facefold.models.subset import Subset
from facefold.networks.tensors import to_inputs
from facefold.settings.recipe import Recipe


class TrainingBatches:
    def __init__(self, epochs: Epochs, recipe: Recipe, augmentation: Augmentation) -> None:
        self.epochs, self.recipe, self.augmentation = epochs, recipe, augmentation

    def __len__(self) -> int:
        return len(self.epochs)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for values, labels, columns in self.epochs:
            clips, labels = self.augmentation(to_inputs(values, self.recipe.input.size), labels)
            yield _arranged((clips, labels, columns), self.recipe)


class ValidationBatches:
    """For the module's own `validation_step`, whose figures its scheduler may watch."""

    def __init__(self, samples: Subset, recipe: Recipe, batch: int, device: torch.device) -> None:
        self.batches, self.recipe = Batches(samples, device), recipe
        self.places = np.split(np.arange(len(samples)), range(batch, len(samples), batch))

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for values, labels, columns in self.batches(self.places):
            clips = to_inputs(values, self.recipe.input.size)
            yield _arranged((clips, labels, columns), self.recipe)


def _arranged(batch: Batch, recipe: Recipe) -> tuple[Any, ...]:
    """Unless the module takes whole clips, each frame is an image with its clip's label."""
    images, labels, columns = batch
    if recipe.model.temporal != "own":
        frames = images.shape[1]
        images, labels = images.flatten(0, 1), labels.repeat_interleave(frames, 0)
        columns = {name: codes.repeat_interleave(frames) for name, codes in columns.items()}
    if columns:
        return images.contiguous(), labels, columns
    return images.contiguous(), labels
