"""A default training beside as many busy processes as there are cores, and alone."""

import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from joblib import cpu_count

from benchmarks.speed.timing import command, seconds
from benchmarks.speed.training import noise, swift
from facefold.datasets.demo import generate
from facefold.devices import computing_on
from facefold.models.neural.training import fit_network
from facefold.spinning import spinning_only_when_idle


def run(bench):
    with computing_on("cpu"):
        idle(bench)
        if bench.scale == 1:
            interfaces(bench)


def idle(bench):
    """What watching the load costs where there is none."""
    train, batch = noise(1024), 16 * bench.scale
    recipe = swift(epochs=1, steps=100 // bench.scale, batch=batch)

    def plain():
        fit_network(recipe, train, train.take(np.arange(16)), 0)

    plain()  # Libraries set themselves up once.
    watched = seconds(spinning_only_when_idle()(plain), 3)
    what = f"{recipe.training.steps} steps of {batch} images on idle cores"
    bench.show(what, watched, "Threads that always spin", seconds(plain, 3))


def interfaces(bench):
    data = Path("drawn").absolute()
    generate(data, people=10, takes=2, size=48)
    options = [data, "--cropped", "--method", "swift", "--protocol", "holdout"]
    arguments = f"{str(data)!r}, 'swift', 'holdout', cropped=True"
    python = f"import torch, facefold; facefold.evaluate({arguments})"
    command("facefold", "init", "fresh", "--no-demo")
    command("facefold", "add", *options, cwd="fresh")

    def from_scratch(call):
        shutil.rmtree("workspace", ignore_errors=True)
        return command(*call, cwd=shutil.copytree("fresh", "workspace"))[0]

    for interface, call in (
        ("`facefold evaluate`", ["facefold", "evaluate", *options]),
        ("`facefold.evaluate`, torch imported first", [sys.executable, "-c", python]),
        ("`dvc repro`", ["dvc", "repro"]),
    ):
        alone = from_scratch(call)
        with busy_processes():
            beside = from_scratch(call)
        what = f"`swift` on 140 faces by {interface}, beside {cpu_count()} busy processes"
        bench.show(f"{what}: {beside / alone:.1f} times as long", beside, "Alone", alone)


@contextmanager
def busy_processes():
    with ExitStack() as stack:
        for _ in range(cpu_count()):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(process.kill)
        yield
