"""Feeding a network: whole batches gathered from one tensor, with no work for each sample."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from facefold.models.length import batch_size, epoch_steps
from facefold.models.subset import Features, Subset, mapping
from facefold.networks.process import seed_generators
from facefold.parallel import ahead
from facefold.protocols.balancing import oversample
from facefold.settings.recipe import Recipe

# Values, labels (class numbers, or soft labels), and the codes of `training.columns`.
Batch = tuple[Tensor, Tensor, dict[str, Tensor]]

_HOST_BYTES = 2**30


class Feed:
    """Rows of a feature tensor on a device: resident if they fit, else read one batch ahead."""

    def __init__(self, features: Features, rows: np.ndarray, device: torch.device) -> None:
        self.features, self.rows, self.device = features, rows, device
        room = torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else _HOST_BYTES
        fits = len(rows) * features.values[0].nbytes <= room
        self.resident = self._read(np.arange(len(rows))) if fits else None

    def __call__(self, batches: Sequence[np.ndarray]) -> Iterator[Tensor]:
        """The values for each batch of places in `rows`."""
        if self.resident is not None:
            yield from (self.resident[places] for places in _on(self.device, batches))
        else:
            yield from ahead(map(self._read, batches), 1)

    def _read(self, places: np.ndarray) -> Tensor:
        values = self.features.values
        if arguments := mapping(values):
            # A map of its own: one that stayed open would count every page read as ours.
            values = np.memmap(*arguments)
        return torch.from_numpy(values[self.rows[places]]).to(self.device)


def _on(device: torch.device, batches: Sequence[np.ndarray]) -> Sequence[Tensor]:
    """All of an epoch's indices in one copy, as each copy to a GPU makes the CPU wait for it."""
    return torch.from_numpy(np.concatenate(batches)).to(device).split([len(b) for b in batches])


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
        for places, values in zip(_on(self.feed.device, batches), self.feed(batches), strict=True):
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
        # Only an average means the same over few frames as over all.
        self.frames = training.frames if recipe.model.temporal == "mean" else None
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
