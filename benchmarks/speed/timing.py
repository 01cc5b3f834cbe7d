"""Clocks, and the table's rows."""

import os
import statistics
import subprocess
import sys
import time
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent

# A child's peak memory starts at its parent's, so a bare Python stands between.
_METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Bench:
    scale: int
    options: Namespace

    def show(self, what, ours, baseline="", theirs=None, unit="s"):
        """The ratio is above 1 where facefold is ahead: less time or memory, or more a second."""
        cells = [what, f"{ours:,.{0 if ours >= 100 else 1 if ours >= 10 else 3}f} {unit}", baseline]
        if theirs is None:
            cells += ["", ""]
        else:
            ratio = ours / theirs if unit.endswith("/s") else theirs / ours
            digits = 0 if theirs >= 100 else 1 if theirs >= 10 else 3
            cells += [f"{theirs:,.{digits}f} {unit}", f"{ratio:.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def timed(work, repeats=1):
    """The result, and the median of the seconds that it took."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return result, statistics.median(seconds)


def seconds(work, repeats=1):
    return timed(work, repeats)[1]


def command(*arguments, repeats=1, cwd=None):
    """The median seconds and peak megabytes of a program."""
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "MLFLOW_DISABLE_TELEMETRY": "true"}
    runs = []
    for _ in range(repeats):
        call = [sys.executable, "-c", _METER, *map(str, arguments)]
        done = subprocess.run(call, cwd=cwd, env=os.environ | path, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{arguments} failed:\n{done.stderr}")
        runs.append([float(number) for number in done.stdout.split()])
    wall, peak = map(statistics.median, zip(*runs, strict=True))
    return wall, peak / (2**20 if sys.platform == "darwin" else 2**10)
