"""The device that the user asked for. torch and ONNX Runtime each make of it what they can.

The choice lies in the environment, where every thread and every process of a fit finds it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from facefold.errors import UserError

VARIABLE = "FACEFOLD_DEVICE"


class Choice(NamedTuple):
    kind: str  # auto, cpu, cuda or mps.
    gpus: tuple[int, ...] = ()  # Without any, all that there are.

    def __str__(self) -> str:
        return f"{self.kind}:{','.join(map(str, self.gpus))}" if self.gpus else self.kind

    @property
    def insists_on_gpu(self) -> bool:
        return self.kind in ("cuda", "mps")


def device_choice(name: object = None) -> Choice:
    """`name` is a text or a `torch.device`. Without one, the choice that is in force."""
    text = (os.environ.get(VARIABLE) or "auto") if name is None else str(name)
    plain = text.lower().replace(" ", "")
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,4}(,[0-9]{1,4})*)?", plain):
        where = f" ({VARIABLE})" if name is None else ""
        raise UserError(
            f"There is no device '{text}'{where}; choose auto, cpu, mps, cuda for every GPU, or "
            "some of them as in cuda:0,1."
        )
    kind, *numbers = re.split("[:,]", plain)
    return Choice(kind, tuple(dict.fromkeys(map(int, numbers))))


@contextmanager
def computing_on(name: object) -> Iterator[None]:
    """Put a choice in force for the block. None leaves the one that is."""
    choice, before = device_choice(name), os.environ.get(VARIABLE)
    if name is None:
        yield
        return
    os.environ[VARIABLE] = str(choice)
    try:
        yield
    finally:
        if before is None:
            del os.environ[VARIABLE]
        else:
            os.environ[VARIABLE] = before
