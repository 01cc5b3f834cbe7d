"""How many fits run at a time and where, given the cores and GPUs. Nothing here needs a GPU."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from facefold.devices import Choice, device_choice
from facefold.evaluation.fit import Fit

Call = tuple[Any, ...]  # A method of Fit, a fit, and the method's arguments.

# What one process takes beside its data: CUDA's context and libraries, and a small network's step.
_GPU_BYTES, _HOST_BYTES = 2 * 2**30, 3 * 2**30
_SHORTAGE = re.compile(
    r"out of memory|_ALLOC(ATION)?_FAILED"
    r"|_STATUS_NOT_INITIALIZED|unable to find an engine"  # No room for a handle, or a workspace.
    r"|busy or unavailable"  # A GPU that admits one process.
)


def gpu_groups(gpus: Sequence[int], size: int) -> list[Choice]:
    """The GPUs in groups of the `size` that one fit takes. Too few stay as they are, for the fit
    to refuse."""
    starts = range(0, max(1, len(gpus) - size + 1), size)
    return [Choice("cuda", tuple(gpus[start : start + size])) for start in starts]


def places_here(size: int) -> list[Choice]:
    """Where this machine can put fits that take `size` GPUs each, if there are any."""
    from facefold.networks.gpus import chosen_gpus

    gpus = [gpu.index for gpu in chosen_gpus()]
    return gpu_groups(gpus, size) if gpus else [device_choice()]


def fits_at_once(gpus: int, gpu_bytes: int, data_bytes: int, cores: int, host_bytes: int) -> int:
    """A small network leaves a GPU idle while Python prepares each step, so several share it. Each
    needs a core and memory. `gpu_bytes` is one GPU's, a quarter of which may hold the data."""
    on_each = gpu_bytes // (_GPU_BYTES + min(data_bytes, gpu_bytes // 4))
    on_each = min(on_each, cores // gpus, host_bytes // _HOST_BYTES // gpus)
    return gpus * max(1, on_each)


def is_shortage(error: BaseException) -> bool:
    """Whether fewer fits at a time might not have met it. CUDA and its libraries tell so only in
    words."""
    return bool(_SHORTAGE.search(str(error)))


def train_trials_ahead(
    fits: Sequence[Fit], run: Callable[[list[Call]], list[Any]], workers: Callable[[], int]
) -> None:
    """In rounds, for as long as each search can have two workers or more."""
    searches = [fit for fit in fits if fit.trains_trials]
    tried: set[tuple[int, tuple[int, ...]]] = set()
    while searches and (width := workers() // len(searches)) >= 2:
        foreseen = run([(Fit.train_ahead, fit) for fit in searches])
        # A round that comes again has left nothing that the search can use.
        rounds = {(number, tuple(trials[:width])) for number, trials in enumerate(foreseen)} - tried
        calls = [
            (Fit.train_ahead, searches[number], trial)
            for number, trials in sorted(rounds)
            for trial in trials
        ]
        if not calls:
            return
        run(calls)
        tried |= rounds
