"""Rows of a feature tensor on a device: kept there if they fit, else read ahead of their use."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from facefold.models.subset import Features, mapping
from facefold.parallel import map_spans
from facefold.progress import SILENT

_HOST_BYTES = 2**30
_UPLOAD_BYTES = 2**26  # At a time, so that the host never holds a copy of it all.
_READERS = 4  # Threads that gather batches for a GPU. A CPU's cores are busy with the step.

_uploads: WeakKeyDictionary[Features, dict[torch.device, Tensor]] = WeakKeyDictionary()


class Feed:
    def __init__(self, features: Features, rows: np.ndarray, device: torch.device) -> None:
        self.features, self.rows, self.device = features, rows, device
        self.resident: Tensor | None = None
        self.resident_rows = np.arange(len(rows))  # Where in it each of `rows` is.
        if keeps_whole_sets(device):
            self.resident, self.resident_rows = _uploaded(features, device), rows
        elif len(rows) * features.values[0].nbytes <= _HOST_BYTES:
            self.resident = _read(features, rows).to(device)

    def __call__(self, batches: Sequence[np.ndarray]) -> Iterator[Tensor]:
        """The values for each batch of places in `rows`."""
        if self.resident is None:
            yield from _streamed(self.features, [self.rows[each] for each in batches], self.device)
            return
        for rows in indices_on(self.device, [self.resident_rows[each] for each in batches]):
            yield self.resident[rows]


def keeps_whole_sets(device: torch.device) -> bool:
    """On a CPU that would only copy the file that is mapped already."""
    return device.type == "cuda"


def indices_on(device: torch.device, batches: Sequence[np.ndarray]) -> Sequence[Tensor]:
    """All of an epoch's indices in one copy, as each copy to a GPU makes the CPU wait for it."""
    return torch.from_numpy(np.concatenate(batches)).to(device).split([len(b) for b in batches])


def _uploaded(features: Features, device: torch.device) -> Tensor | None:
    """Every row, sent once for all epochs, trials and folds that are given these `features`."""
    kept, values = _uploads.setdefault(features, {}), features.values
    if device not in kept and values.nbytes <= _room(device):
        step = max(1, _UPLOAD_BYTES // values[0].nbytes)
        parts = np.split(np.arange(len(values)), range(step, len(values), step))
        whole = _read(features, parts[0][:1]).new_empty(values.shape, device=device)
        for target, part in zip(whole.split(step), _streamed(features, parts, device), strict=True):
            target.copy_(part)
        kept[device] = whole
    return kept.get(device)


def _room(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else _HOST_BYTES


def _streamed(
    features: Features, batches: Sequence[np.ndarray], device: torch.device
) -> Iterator[Tensor]:
    """From pinned memory, a copy to a GPU does not make the CPU wait."""
    pinned = device.type == "cuda"

    def read(span: slice) -> Tensor:
        values = _read(features, batches[span.start])
        if not pinned:
            return values
        with torch.cuda.device(device):  # A new thread would open the first GPU.
            return values.pin_memory()

    for values in map_spans(read, len(batches), 1, "", SILENT, _READERS if pinned else 1):
        yield values.to(device, non_blocking=pinned)


def _read(features: Features, rows: np.ndarray) -> Tensor:
    values = features.values
    if arguments := mapping(values):
        # A map of its own: one that stayed open would count every page read as ours.
        values = np.memmap(*arguments)
    return torch.from_numpy(values[rows])
