"""Which device to compute on, and at what precision."""

import ctypes
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch

from facefold.spinning import spinning_only_when_idle

_COMPILE_STEPS = 20_000  # Compiling takes about a minute, and saves a few milliseconds a step.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def gains_from_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so ask for the instructions themselves."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def gains_from_compiling(device: torch.device, steps: int) -> bool:
    """A CPU spends its time inside convolutions, which compiling does not change."""
    if device.type != "cuda" or steps < _COMPILE_STEPS:
        return False
    has_tools = find_spec("triton") is not None and shutil.which("gcc") is not None
    return has_tools and torch.cuda.get_device_capability(device) >= (8, 0)


def autocast(device: torch.device, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled and gains_from_bfloat16(device))


def describe(device: torch.device) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    return f"{device.type} ({name}, {'bfloat16' if gains_from_bfloat16(device) else 'float32'})"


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
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with spinning_only_when_idle(count):
            yield
    finally:
        torch.set_num_threads(before)
