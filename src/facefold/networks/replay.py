"""A small network's step is hundreds of short kernels, and launching them takes longer than running
them. A CUDA graph launches them all at once. It runs the same kernels, so it changes no result."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor

from facefold.errors import first_line
from facefold.progress import LOGGED

T = TypeVar("T")

_WARM_UP_CALLS = 3  # In which libraries choose their kernels and take their workspaces.


class Replays:
    """One training's graphs. They share cuBLAS's workspaces, which torch frees with any one of
    them, so they are all dropped together."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.enabled = device, True
        self._calls: Counter[Any] = Counter()
        self._graphs: dict[Any, tuple[list[Tensor], Callable[[], Any]]] = {}

    def __len__(self) -> int:
        return len(self._graphs)

    def call(self, function: Callable[..., T], *inputs: Tensor) -> T:
        """`function(*inputs)`. Its Python may not run again, so only its kernels may have effects,
        and the next call with these shapes may overwrite its result."""
        key = function, *((each.shape, each.dtype) for each in inputs)
        self._calls[key] += 1
        if self.enabled and key not in self._graphs and self._calls[key] > _WARM_UP_CALLS:
            self._record(key, function, [each.clone() for each in inputs])
        if key not in self._graphs:
            with _forked(self.device, [0]) as (stream,), stream:
                return function(*inputs)
        recorded_inputs, replay = self._graphs[key]
        for recorded, given in zip(recorded_inputs, inputs, strict=True):
            recorded.copy_(given)
        return replay()

    def drop(self) -> None:
        self.enabled = False
        if self._graphs and self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        self._graphs.clear()

    def _record(self, key: Any, function: Callable[..., Any], inputs: list[Tensor]) -> None:
        try:
            self._graphs[key] = inputs, capture(self.device, lambda: function(*inputs))
        except RuntimeError as error:
            LOGGED.notice(f"Training goes on without CUDA graphs ({first_line(error)}).")
            self.drop()
            return
        if _is_half_full(self.device):  # Validation needs room, and so large a step gains little.
            self.drop()


def capture(device: torch.device, work: Callable[[], T]) -> Callable[[], T]:
    """Record the kernels of `work`, without running them."""
    graph = torch.cuda.CUDAGraph()
    with (
        # A capture that fails does not leave its stream by itself.
        torch.cuda.stream(torch.cuda.current_stream(device)),
        # Other threads may pin memory meanwhile.
        torch.cuda.graph(graph, stream=_stream(device, 0), capture_error_mode="thread_local"),
        _waiting_refused(),
    ):
        result = work()

    def replay() -> T:
        graph.replay()
        return result

    return replay


def side_by_side(device: torch.device, works: Sequence[Callable[[], T]]) -> list[T]:
    """On a GPU each has a stream of its own, and so in a graph its own branch."""
    results = []
    with _forked(device, range(1, len(works) + 1)) as streams:
        for work, stream in zip(works, streams, strict=True):
            with stream:
                results.append(work())
    return results


@contextmanager
def _forked(device: torch.device, numbers: Sequence[int]) -> Iterator[list[Any]]:
    """Contexts of streams that start where the current one is, which then waits for them."""
    if device.type != "cuda":
        yield [nullcontext() for _ in numbers]
        return
    current, streams = torch.cuda.current_stream(device), [_stream(device, n) for n in numbers]
    for stream in streams:
        stream.wait_stream(current)
    try:
        yield [torch.cuda.stream(stream) for stream in streams]
    finally:
        for stream in streams:
            current.wait_stream(stream)


@cache  # Each stream costs a workspace of cuBLAS.
def _stream(device: torch.device, number: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def _waiting_refused() -> Iterator[None]:
    """Code that waits for the GPU cannot be captured. torch's refusal leaves CUDA in good order,
    and CUDA's own does not."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # That it does not see every wait.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


def _is_half_full(device: torch.device) -> bool:
    if device.type != "cuda":
        return False
    total = torch.cuda.get_device_properties(device).total_memory
    return torch.cuda.memory_reserved(device) > total / 2
