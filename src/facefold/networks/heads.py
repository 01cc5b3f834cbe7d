"""From an encoder's maps to logits: pooling or an LSTM over time, then a linear layer."""

import torch
from torch import Tensor, nn

from facefold.errors import UserError
from facefold.networks.tensors import to_sequence
from facefold.settings.recipe import Model


class Head(nn.Module):
    """Sequences (B, steps, D) to logits (B, classes)."""

    def __init__(self, model: Model, width: int, classes: int) -> None:
        super().__init__()
        recurrent, both_ways = model.temporal != "mean", model.temporal == "bilstm"
        self.norm = nn.BatchNorm1d(width) if recurrent or model.frozen else nn.Identity()
        self.lstm = None
        if recurrent:
            self.lstm = nn.LSTM(width, model.hidden, batch_first=True, bidirectional=both_ways)
            width = model.hidden * (1 + both_ways)
        self.dropout = nn.Dropout(model.dropout)
        self.dense = nn.Linear(width, classes)

    def embed(self, sequences: Tensor) -> Tensor:
        sequences = self.norm(sequences.flatten(0, 1)).view_as(sequences)
        if self.lstm is None:
            return sequences.mean(1)
        _, (last, _) = self.lstm(sequences)
        return last.transpose(0, 1).flatten(1)

    def forward(self, sequences: Tensor) -> Tensor:
        return self.dense(self.dropout(self.embed(sequences)))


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
        if maps.device.type == "mps":  # It pools adaptively only by whole factors.
            cells = nn.functional.adaptive_avg_pool2d(maps.cpu(), self.grid).to(maps.device)
        else:
            cells = nn.functional.adaptive_avg_pool2d(maps, self.grid)
        return cells.flatten(1).unflatten(0, (-1, frames))

    def embed(self, clips: Tensor) -> Tensor:
        return self.head.embed(self.sequences(self.encode(clips), clips.shape[1]))

    def encode(self, clips: Tensor) -> Tensor:
        return self.encoder(clips.flatten(0, 1).contiguous(memory_format=torch.channels_last))

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.sequences(self.encode(clips), clips.shape[1]))


class OwnNetwork(nn.Module):
    """A user's network that gives logits itself, for each frame or for the whole clip."""

    def __init__(self, network: nn.Module, whole_clips: bool, classes: int) -> None:
        super().__init__()
        self.network, self.whole_clips, self.classes = network, whole_clips, classes

    def forward(self, clips: Tensor) -> Tensor:
        inputs = clips if self.whole_clips else clips.flatten(0, 1)
        logits = self.network(inputs.contiguous())
        if logits.shape != (inputs.shape[0], self.classes):  # `len` would fix the exported batch.
            raise UserError(
                f"{type(self.network).__name__} must turn {tuple(inputs.shape)} into logits "
                f"{(len(inputs), self.classes)}, but gave {tuple(logits.shape)}."
            )
        return logits if self.whole_clips else logits.unflatten(0, clips.shape[:2]).mean(1)

    embed = forward
