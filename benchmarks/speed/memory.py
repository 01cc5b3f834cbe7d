"""Peak memory of a training on more images than fit, and of predicting on a long video."""

import sys

import av
import numpy as np

from benchmarks.speed.predicting import drawn_video
from benchmarks.speed.timing import command

TRAINING = """
import numpy as np
from facefold.models.subset import Features, Subset
from facefold.models.neural.training import fit_network
from facefold.settings.recipe import Recipe

values = np.load("values.npy", mmap_mode="r")
rows = np.arange(len(values))
train = Subset(Features(values), rows, rows % 7, 7)
recipe = {
    "input": {"size": 224, "grey": False},
    "model": {"name": "resnet18"},
    "training": {"epochs": 1, "steps": 3, "batch": 64},
}
fit_network(Recipe.parse(recipe, ""), train, train.take(rows[:64]), 0)
"""
FEEDING = """
import numpy as np, torch
from facefold.models.neural.feed import Feed
from facefold.models.subset import Features

values = np.load("values.npy", mmap_mode="r")
rows = np.arange(len(values))
feed = Feed(Features(values), rows, torch.device("cpu"))
for batch in feed(np.array_split(rows, len(rows) // 64)):
    pass
"""


def run(bench):
    count = 30_000 * bench.scale
    # A sparse file: its pages cost memory like any others, but no disk.
    np.lib.format.open_memmap("values.npy", "w+", np.uint8, (count, 1, 224, 224, 3))
    for what, script in (
        ("Three steps of ResNet-18 on", TRAINING),
        ("Feeding an epoch of", FEEDING),
    ):
        peak = command(sys.executable, "-c", script)[1]
        bench.show(f"{what} {count:,} images of 224x224", peak, unit="MB")

    minutes = 6 * bench.scale
    repeat(bench.options.video or drawn_video(), "long.mp4", 60 * minutes)
    arguments = ["--detector", "viola-jones", "--out", "rows.parquet", "--timeline", "plot.png"]
    peak = command("facefold", "predict", "long.mp4", *arguments)[1]
    bench.show(f"Predicting {minutes} minutes of video", peak, unit="MB")


def repeat(source, target, seconds):
    with av.open(target, "w") as long:
        offset, stream, base = 0, None, 0
        while offset * base < seconds:
            with av.open(str(source)) as short:
                own = short.streams.video[0]
                stream, base = stream or long.add_stream_from_template(own), own.time_base
                for packet in filter(lambda packet: packet.size, short.demux(own)):
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    long.mux(packet)
                offset += own.duration
