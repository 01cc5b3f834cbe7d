"""A user's network that notes who builds it, and can kill its own process while it trains."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from torch import nn


class Net(nn.Sequential):
    def __init__(self, channels, classes):
        super().__init__(nn.Flatten(), nn.Linear(channels * 16 * 16, classes))
        self.steps = 0
        with Path("fits").open("a") as fits:
            print(os.getpid(), file=fits)

    def forward(self, pictures):
        self.steps += self.training
        with suppress(FileNotFoundError):  # The file `trap` says after how many fits it springs.
            if self.steps == 3 and len(fits()) >= int(Path("trap").read_text()):
                Path("trap").rename("sprung")  # Only one process can.
                os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(pictures)


def fits():
    return [int(pid) for pid in Path("fits").read_text().split()]
