"""This machine's CUDA GPUs, and those of them that a choice of device stands for.

Nothing here opens a context, which would take half a gigabyte of each GPU.
"""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import torch

from facefold.devices import Choice, device_choice
from facefold.errors import UserError
from facefold.progress import LOGGED

# Of the capability of a card with tensor cores, yet without: the GTX 16 series and its like.
_NO_TENSOR_CORES = re.compile(r"GTX|\bMX\d|\bT\d{3,4}\b")


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    capability: tuple[int, int]
    memory: int  # In bytes.
    has_kernels: bool = True

    @property
    def precision(self) -> torch.dtype:
        """The type that its tensor cores take."""
        if self.capability >= (8, 0):
            return torch.bfloat16
        has_tensor_cores = self.capability >= (7, 0) and not _NO_TENSOR_CORES.search(self.name)
        return torch.float16 if has_tensor_cores else torch.float32


@cache
def installed_gpus() -> tuple[Gpu, ...]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*capability")  # `choose` says it in one line.
        if not torch.cuda.is_available():
            return ()
        cards = list(map(torch.cuda.get_device_properties, range(torch.cuda.device_count())))
    gpus = []
    for index, card in enumerate(cards):
        capability = card.major, card.minor
        usable = has_kernels(capability, torch.cuda.get_arch_list())
        gpus.append(Gpu(index, card.name, capability, card.total_memory, usable))
    return tuple(gpus)


def has_kernels(capability: tuple[int, int], architectures: Sequence[str]) -> bool:
    """Machine code (`sm_80`) runs up to the end of its major version, and PTX (`compute_80`) on
    all that is newer. A build that names neither, as for ROCm, is trusted."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    for form, major, minor in built:
        is_new_enough = capability >= (int(major), int(minor))
        if is_new_enough and (form == "compute" or capability[0] == int(major)):
            return True
    return not built


def chosen_gpus() -> list[Gpu]:
    choice = device_choice()
    return choose(choice, installed_gpus()) if choice.kind in ("auto", "cuda") else []


@cache  # So that its notice is given once.
def choose(choice: Choice, installed: tuple[Gpu, ...]) -> list[Gpu]:
    """They are all of one model, since a record's fits share one kind of device."""
    if not installed and choice.insists_on_gpu:
        raise UserError(
            f"The device is {choice}, but torch finds no CUDA GPU here; choose auto or cpu."
        )
    if choice.gpus and max(choice.gpus) >= len(installed):
        numbers = ", ".join(str(gpu.index) for gpu in installed)
        raise UserError(
            f"The device is {choice}, but the GPUs here are {numbers}; choose among them."
        )
    asked = [installed[index] for index in choice.gpus] or list(installed)
    usable = [gpu for gpu in asked if gpu.has_kernels]
    if len(usable) < len(asked) and (choice.gpus or not usable):
        name = next(gpu.name for gpu in asked if not gpu.has_kernels)
        cause = f"torch {torch.__version__} has no kernels for the {name}"
        cure = "install a build of torch for an older CUDA"
        if choice.insists_on_gpu:
            raise UserError(f"{cause}; {cure}, or choose another device.")
        LOGGED.notice(f"{cause}, so the CPU is used; {cure} to use it.")
    if not usable:
        return []
    best = max(usable, key=lambda gpu: (gpu.capability, gpu.memory))
    alike = [gpu for gpu in usable if gpu.name == best.name]
    if choice.gpus and alike != usable:
        raise UserError(f"The GPUs of {choice} are of several models; choose those of one.")
    return alike
