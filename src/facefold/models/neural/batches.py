"""Feeding a network: whole batches gathered from one tensor, with no work for each sample."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from facefold.models.length import batch_size, epoch_steps
from facefold.models.neural.feed import Feed, indices_on
from facefold.models.subset import Subset
from facefold.networks.process import seed_generators
from facefold.protocols.balancing import oversample
from facefold.settings.recipe import Recipe

# Values, labels (class numbers, or soft labels), and the codes of `training.columns`.
Batch = tuple[Tensor, Tensor, dict[str, Tensor]]


class Batches:
    """A subset's rows on a device."""

    def __init__(self, samples: Subset, device: torch.device) -> None:
        self.feed = Feed(samples.features, samples.rows, device)
        if samples.votes is None:
            self.labels = torch.tensor(samples.targets, dtype=torch.int64, device=device)
        else:
            self.labels = torch.tensor(samples.votes, dtype=torch.float32, device=device)
        self.columns = {
            name: torch.tensor(codes, dtype=torch.int64, device=device)
            for name, codes in samples.columns.items()
        }

    def __call__(self, batches: Sequence[np.ndarray]) -> Iterator[Batch]:
        indices = indices_on(self.feed.device, batches)
        for places, values in zip(indices, self.feed(batches), strict=True):
            columns = {name: codes[places] for name, codes in self.columns.items()}
            yield values, self.labels[places], columns


class Epochs:
    """Shuffled batches to train on, of which process `rank` gets its share.

    An epoch depends only on the seed and its number, so a resumed training sees what an unbroken
    one would.
    """

    def __init__(
        self, train: Subset, recipe: Recipe, seed: int, device: torch.device, rank: int = 0
    ) -> None:
        training = recipe.training
        # Only averages mean the same over few frames as over all.
        self.frames = training.frames if recipe.model.temporal in ("mean", "moments") else None
        self.train, self.training, self.seed, self.rank = train, training, seed, rank
        self.batches = Batches(train, device)
        self.number = 0
        self.available = len(self._order(np.random.default_rng(seed)))
        self.batch = batch_size(training, self.available)
        self.steps = epoch_steps(training, self.available, self.batch)

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng([self.seed, self.number])
        seed_generators(int(rng.integers(2**62)) + self.rank)  # For augmentation and dropout.
        shape = self.steps, self.training.devices, -1
        batches = list(self._samples(rng).reshape(shape)[:, self.rank])
        for values, labels, columns in self.batches(batches):
            yield self._some_frames(values), labels, columns

    def _samples(self, rng: np.random.Generator) -> np.ndarray:
        """This epoch's, as places in `train`."""
        count, start = self.steps * self.batch, 0
        if self.training.rule and count <= self.available - self.batch:
            # Epochs shorter than a pass go on from each other, so that no sample is left out.
            first, start = divmod(self.number * count, self.available)
            rngs = [np.random.default_rng([self.seed, first + later, 1]) for later in (0, 1)]
        else:
            rngs = [rng] * math.ceil(count / self.available)
        return np.concatenate([self._order(each) for each in rngs])[start : start + count]

    def _order(self, rng: np.random.Generator) -> np.ndarray:
        if self.training.balance == "oversample":
            return rng.permutation(oversample(self.train.targets, rng))
        return rng.permutation(len(self.train))

    def _some_frames(self, clips: Tensor) -> Tensor:
        """One random frame from each of `training.frames` equal stretches of each clip."""
        count, available = self.frames, clips.shape[1]
        if clips.ndim != 5 or count is None or count >= available:
            return clips
        offsets = torch.randint(available, (len(clips), count)) + torch.arange(count) * available
        return clips[torch.arange(len(clips))[:, None], offsets // count]
