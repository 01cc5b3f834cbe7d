"""A user's network that notes who builds it, and can kill its own process while it trains."""

import json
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

    def forward(self, images):
        self.steps += self.training
        with suppress(FileNotFoundError):  # The file `trap` says after how many fits it springs.
            if self.steps == 3 and len(fits()) >= int(Path("trap").read_text()):
                Path("trap").rename("sprung")  # Only one process can.
                os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(images)


def fits():
    return [int(pid) for pid in Path("fits").read_text().split()]


class Diary(Net):
    """Notes at each pass its process, mode and weights, and the first pixel of each image."""

    def forward(self, images):
        seen = (images[:, 0, 0, 0].float() * 255).round().int().tolist()
        entry = [os.getpid(), self.training, self[1].weight.double().sum().item(), seen]
        with Path("diary").open("a") as diary:
            diary.write(json.dumps(entry) + "\n")
        if self.steps == 7 and os.getpid() != int(Path("first").read_text()):
            with suppress(FileNotFoundError):
                Path("trap the second").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(images)
