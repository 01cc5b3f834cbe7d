"""Feeding a network: whole batches gathered from one tensor, with no work for each sample."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from facefold.errors import UserError
from facefold.models.subset import Features, Subset, mapping
from facefold.networks.tensors import to_pictures
from facefold.parallel import ahead
from facefold.protocols.balancing import oversample
from facefold.settings.recipe import Recipe

_HOST_BYTES = 2**30
_LEAST_BATCH = 16  # Normalising over fewer samples is too noisy.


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


class Epochs:
    """Shuffled batches of values and target distributions. An epoch's order depends only on the
    seed and its number, so a resumed training sees what an unbroken one would. Process
    `rank` gets its share of each batch."""

    def __init__(
        self, train: Subset, recipe: Recipe, seed: int, device: torch.device, rank: int = 0
    ) -> None:
        training = recipe.training
        # Only an average means the same over few frames as over all.
        self.frames = training.frames if recipe.model.temporal == "mean" else None
        self.train, self.training, self.seed, self.rank = train, training, seed, rank
        self.feed = Feed(train.features, train.rows, device)
        shares = np.eye(train.classes)[train.targets] if train.votes is None else train.votes
        self.shares = torch.tensor(shares, dtype=torch.float32, device=device)
        self.number = 0
        available = len(self._order(np.random.default_rng(seed)))
        largest = min(available, max(available // training.least_batches, _LEAST_BATCH))
        self.batch = min(training.batch, largest - largest % training.devices)
        share, spare = divmod(self.batch, training.devices)
        if training.devices > 1 and (spare or share < 2):
            raise UserError(
                f"{training.devices} devices cannot each take an equal share, of two or more, of "
                f"{self.batch} samples; change training.batch or training.devices."
            )
        self.steps = training.steps or available // self.batch

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        rng = np.random.default_rng([self.seed, self.number])
        torch.manual_seed(int(rng.integers(2**62)) + self.rank)  # For augmentation and dropout.
        order = self._order(rng)
        while len(order) < self.steps * self.batch:
            order = np.concatenate([order, self._order(rng)])
        shape = self.steps, self.training.devices, -1
        batches = list(order[: self.steps * self.batch].reshape(shape)[:, self.rank])
        for places, values in zip(_on(self.feed.device, batches), self.feed(batches), strict=True):
            yield self._some_frames(values), self.shares[places]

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


def to_inputs(values: Tensor, size: int) -> Tensor:
    """Stored values as a network takes them: clips (B, T, C, size, size) in [0, 1], or floats."""
    if values.ndim != 5:
        return values.float()
    return to_pictures(values, size).unflatten(0, values.shape[:2])
