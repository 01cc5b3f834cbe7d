"""Check the training path on the best device, and time it with and without compiling.

It needs torch, Lightning and timm, but neither DVC, MLflow nor Optuna.
"""

import copy
import sys
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed import training as throughput
from benchmarks.speed.training import noise, swift
from facefold.models.neural import training
from facefold.models.neural.fitted import FittedNetwork
from facefold.networks.hardware import best_device, describe


def run(bench):
    if bench.scale == 1:
        check()
        compiling(bench)
    throughput.run(bench)


def check():
    train = noise(1024)
    recipe, rows = swift(epochs=4, batch=32, steps=8), train.rows[:256]

    def scores(**options):
        model = training.fit_network(recipe, train, train.take(rows), 0, **options)
        return model, model.scores(train.features, rows)

    def interrupt(epoch):
        if epoch["epoch"] == 3:
            raise InterruptedError

    model, first = scores()
    training.CHECKPOINT_SECONDS, checkpoint = 0, Path("epoch.ckpt")
    try:
        scores(on_epoch=interrupt, checkpoint=checkpoint)
    except InterruptedError:
        resumed = scores(checkpoint=checkpoint)[1]
    on_cpu = FittedNetwork(copy.deepcopy(model.network).cpu(), recipe, torch.device("cpu"))
    checks = {
        "learns": (first.argmax(1) == train.targets[rows]).mean() > 2 / train.classes,
        "repeats exactly": np.array_equal(first, scores()[1]),
        "resumes exactly": np.array_equal(first, resumed),
        "agrees with the CPU": np.allclose(first, on_cpu.scores(train.features, rows), atol=0.2),
        "gives Grad-CAM": np.isfinite(model.saliency(train.take(rows[:32]))).all(),
    }
    if failed := [name for name, passed in checks.items() if not passed]:
        sys.exit(f"On {describe(best_device())}, these checks fail: {', '.join(failed)}.")
    print(f"On {describe(best_device())}, training {', '.join(checks)}.", file=sys.stderr)


def compiling(bench):
    steps = 8 if best_device().type == "cpu" else 500
    train, ends = noise(4096), {}
    for compiled in (False, True):
        ends[compiled] = times = [time.perf_counter()]
        training.fit_network(
            recipe := swift(epochs=2, steps=steps, compile=compiled),
            train,
            train.take(np.arange(16)),
            0,
            lambda epoch, times=times: times.append(time.perf_counter()),
        )
    (_, plain), (first, second) = np.diff(ends[False]), np.diff(ends[True])
    count = steps * recipe.training.batch
    what = f"Compiled training, after {first - second:.0f} s of compiling"
    bench.show(what, count / second, "Not compiled", count / plain, "pictures/s")
