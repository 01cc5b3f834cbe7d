"""Which device to compute on, and at what precision."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from facefold.devices import device_choice
from facefold.errors import UserError
from facefold.networks.gpus import chosen_gpus, installed_gpus
from facefold.spinning import spinning_only_when_idle

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


def best_device(rank: int = 0) -> torch.device:
    """The best that the user's choice allows, for that process of a training."""
    if gpus := chosen_gpus():
        return torch.device("cuda", gpus[rank].index)
    kind = device_choice().kind
    if kind != "cpu" and torch.backends.mps.is_available():
        return torch.device("mps")
    if kind == "mps":
        raise UserError("The device is mps, but torch finds no Apple GPU here; choose auto or cpu.")
    return torch.device("cpu")


def precision(device: torch.device) -> torch.dtype:
    """What it trains fastest in. Emulated bfloat16 is slower than float32, so ask a CPU for the
    instructions themselves."""
    if device.type == "cuda":
        return installed_gpus()[device.index].precision
    has_bfloat16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_bfloat16 else torch.float32


@contextmanager
def computing_in(dtype: torch.dtype, device: torch.device) -> Iterator[None]:
    """float32 is meant in full, where cuDNN would round it to ten bits."""
    with ExitStack() as stack:
        if device.type == "cuda":
            # Or autocast would ask the first GPU for its types, and a user's `.cuda()` go there.
            stack.enter_context(torch.cuda.device(device))
            stack.enter_context(
                torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
            )
        if dtype != torch.float32:
            stack.enter_context(torch.autocast(device.type, dtype))
        yield


def describe(device: torch.device) -> str:
    name = installed_gpus()[device.index].name if device.type == "cuda" else platform.machine()
    return f"{device.type} ({name}, {str(precision(device)).removeprefix('torch.')})"


@contextmanager
def freed_memory_kept() -> Iterator[None]:
    """glibc gives large tensors back to the kernel after each step, and the next step spends a
    tenth of its time on faulting them in again.

    The thresholds cannot be read, so they are left where glibc itself puts them in any process
    that has freed an array of 32 MB.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**29)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)


@contextmanager
def torch_threads(count: int, starts_processes: bool = False) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    # A process keeps the cores of its starter. So does a thread, and OpenMP replaces those that a
    # smaller team leaves over, which only a team of two is safe from.
    can_part = count == 2 and not starts_processes
    apart = can_part and torch.backends.cpu.get_cpu_capability() == "AVX512"
    try:
        with spinning_only_when_idle(count, apart):
            yield
    finally:
        torch.set_num_threads(before)
