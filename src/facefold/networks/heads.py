"""From an encoder's maps to logits: the mean, moments or an LSTM over time, then a linear layer."""

from contextlib import ExitStack
from math import ceil

import torch
from torch import Tensor, nn

from facefold.errors import UserError
from facefold.networks.tensors import laid_out, to_sequence
from facefold.settings.recipe import Model


class Head(nn.Module):
    """Sequences (B, steps, D) to logits (B, classes)."""

    def __init__(self, model: Model, width: int, classes: int) -> None:
        super().__init__()
        recurrent, both_ways = model.temporal in ("lstm", "bilstm"), model.temporal == "bilstm"
        self.takes_moments = model.temporal == "moments"
        self.norm = nn.BatchNorm1d(width) if recurrent or model.frozen else nn.Identity()
        self.lstm = None
        if recurrent:
            self.lstm = nn.LSTM(width, model.hidden, batch_first=True, bidirectional=both_ways)
            width = model.hidden * (1 + both_ways)
        if self.takes_moments:
            width *= 3
        self.dropout = nn.Dropout(model.dropout)
        self.dense = nn.Linear(width, classes)

    def embed(self, sequences: Tensor) -> Tensor:
        sequences = self.norm(sequences.flatten(0, 1)).view_as(sequences)
        if self.takes_moments:
            return _moments(sequences)
        if self.lstm is None:
            return sequences.mean(1)
        _, (last, _) = self.lstm(sequences)
        return last.transpose(0, 1).flatten(1)

    def forward(self, sequences: Tensor) -> Tensor:
        return self.dense(self.dropout(self.embed(sequences)))

    def outputs(self, sequences: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the features that they were read from."""
        features = self.embed(sequences)
        return self.dense(self.dropout(features)), features


def pool_by_slices(maps: Tensor, grid: int) -> Tensor:
    """Adaptive average pooling. CUDA's own adds its gradients in no fixed order, and Apple's pools
    only by whole factors."""
    for axis in (2, 3):
        side = maps.shape[axis]
        cells = [(n * side // grid, ceil((n + 1) * side / grid)) for n in range(grid)]
        means = [maps.narrow(axis, start, stop - start).mean(axis) for start, stop in cells]
        maps = torch.stack(means, axis)
    return maps


def _moments(sequences: Tensor) -> Tensor:
    """The mean, the deviation, and the change from the first half of the steps to the second.

    Each means much the same over a few evenly spread frames as over all.
    """
    steps, mean = sequences.shape[1], sequences.mean(1)
    variance = (sequences - mean[:, None]).square().sum(1) / max(steps - 1, 1)
    deviation = (variance + 1e-4).sqrt()  # The root's gradient has no bound at zero.
    half = max(steps // 2, 1)
    change = sequences[:, -half:].mean(1) - sequences[:, :half].mean(1)
    return torch.cat([mean, 2 * deviation, 2 * change], 1)  # Doubled, to weigh as the mean does.


class Network(nn.Module):
    """Float clips (B, T, C, S, S) in [0, 1] to logits (B, classes)."""

    def __init__(self, model: Model, encoder: nn.Module, maps: Tensor, classes: int) -> None:
        """`maps` is an example of what the encoder gives."""
        super().__init__()
        self.encoder = encoder
        self.grid = model.grid
        self.head = Head(model, self.sequences(maps, 1).shape[2], classes)

    def sequences(self, maps: Tensor, frames: int) -> Tensor:
        """Maps (B * T, D, h, w) as (B, steps, D'): a clip's frames, or a still's rows."""
        if maps.ndim == 2:
            return maps.unflatten(0, (-1, frames))
        if self.grid == 1:
            return to_sequence(maps, frames)
        pool = nn.functional.adaptive_avg_pool2d if maps.is_cpu else pool_by_slices
        cells = pool(maps, self.grid)
        return cells.flatten(1).unflatten(0, (-1, frames))

    def embed(self, clips: Tensor) -> Tensor:
        return self.head.embed(self.sequences(self.encode(clips), clips.shape[1]))

    def encode(self, clips: Tensor) -> Tensor:
        return self.encoder(laid_out(clips.flatten(0, 1)))

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.sequences(self.encode(clips), clips.shape[1]))

    def outputs(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        return self.head.outputs(self.sequences(self.encode(clips), clips.shape[1]))


class OwnNetwork(nn.Module):
    """A user's network that gives logits itself, for each frame or for the whole clip."""

    def __init__(self, network: nn.Module, whole_clips: bool, classes: int) -> None:
        super().__init__()
        self.network, self.whole_clips, self.classes = network, whole_clips, classes
        self.classifier: str | None = None  # The name of the linear layer that gives the logits.

    def forward(self, clips: Tensor) -> Tensor:
        inputs = clips if self.whole_clips else clips.flatten(0, 1)
        logits = self.network(inputs.contiguous())
        gave = tuple(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        if gave != (inputs.shape[0], self.classes):  # `len` would fix the exported batch.
            raise UserError(
                f"{type(self.network).__name__} must turn {tuple(inputs.shape)} into logits "
                f"{(len(inputs), self.classes)}, but gave {gave}."
            )
        return self._by_clip(logits, clips)

    def find_classifier(self, clips: Tensor) -> None:
        """It is the last linear layer to run, if that gives a number for each class."""
        ran: list[tuple[nn.Module, Tensor]] = []
        names = {layer: name for name, layer in self.network.named_modules()}
        with ExitStack() as hooks:
            for layer in names:
                if isinstance(layer, nn.Linear):
                    hooks.enter_context(
                        layer.register_forward_hook(lambda each, _, out: ran.append((each, out)))
                    )
            self(clips)
        rows = len(clips) if self.whole_clips else clips.shape[:2].numel()
        if ran and ran[-1][1].shape == (rows, self.classes):
            self.classifier = names[ran[-1][0]]

    def outputs(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and what the classifier was given."""
        given: list[Tensor] = []
        with self.last_layer().register_forward_pre_hook(lambda _, args: given.append(args[0])):
            logits = self(clips)
        return logits, self._by_clip(given[-1], clips)

    def embed(self, clips: Tensor) -> Tensor:
        return self(clips) if self.classifier is None else self.outputs(clips)[1]

    def last_layer(self) -> nn.Module:
        if self.classifier is None:
            raise UserError(
                f"{type(self.network).__name__} has no features or backbone to tell from its "
                "classifier; let an nn.Linear give its logits."
            )
        return self.network.get_submodule(self.classifier)

    def _by_clip(self, values: Tensor, clips: Tensor) -> Tensor:
        return values if self.whole_clips else values.unflatten(0, clips.shape[:2]).mean(1)
