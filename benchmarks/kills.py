"""Kill `dvc repro` at random moments, resume it, and compare with a run that was left alone.

    python benchmarks/kills.py [--kills 20] [--seed 0] [--folder FOLDER]

Each run starts from a fresh workspace and is interrupted up to seven times on its way: in four
stages drawn at random, in the network's search, after one of its epoch checkpoints, and between
its record and DVC's taking note of it. The exit status is 1 if a resumed run fails, differs,
trains a finished fold again, or leaves anything behind. Needs a POSIX system.
"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd
import psutil

from facefold.files import read_json
from facefold.records.record import Record, record_folders
from facefold.settings.editing import editing_params
from facefold.settings.schema import load_yaml
from facefold.workspace.init import init_workspace

PARAMS = """\
generated: {drawn: {people: 6, takes: 1}}
datasets: {drawn: {detector: none, size: 32}}
experiments:
  svm: {dataset: drawn, method: hog-svm, protocols: [kfold, loso]}
  net: {dataset: drawn, method: slow, protocols: [subject-kfold], folds: 3}
"""
RECIPE = """\
input: {size: 32, probes: 8}
model: {class: "slow:Slow"}
training: {epochs: 16, batch: 8, steps: 2}
search: {sampler: kgmo, trials: 7, proxy: {training.epochs: 2, training.steps: 1}}
"""
# It waits as a large network would, so that checkpoints fall due without hours of computing.
NETWORK = """\
import time
from torch import nn

class Slow(nn.Sequential):
    def __init__(self, channels, classes):
        first = nn.Conv2d(channels, 4, 5, 4), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.2)
        super().__init__(*first, nn.Flatten(), nn.Linear(4 * 7 * 7, classes))

    def forward(self, images):
        time.sleep(0.5 * self.training)
        return super().forward(images)
"""
NET = "evaluate@net"
WAYS = ("Ctrl-C", "kill -9 all", "kill -9 dvc", "kill -9 stage")
KEPT = {
    "folds": "fits/*/result.npz",
    "trials": "trials/*/*.json",
    "epochs": "unfinished/*/epoch.ckpt",
}
COMPARED = ("predictions", "stress", "curves", "trials")


class Repro:
    """One `dvc repro`, in a process group of its own, as a terminal would start it."""

    def __init__(self, workspace: Path) -> None:
        self.workspace, self.started = workspace, time.time_ns()
        self.log = workspace.with_name(f"{workspace.name}-{self.started}.log")
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                ["dvc", "repro"], cwd=workspace, stdout=log, stderr=log, start_new_session=True
            )
        self.reached: dict[str, float] = {}  # Stages, each with the time at which DVC came to it.
        self.trained: dict[str, int] = {}  # Folds, each with the epochs that it had at the start.
        self.finished: set[str] = set()

    def wait(self, done: Callable[[], object] = lambda: False, delay: float = 0) -> bool:
        """Until `delay` seconds after `done`. False if the run ends first."""
        due = None
        while self.process.poll() is None:
            for stage in re.findall(r"[Ss]tage '([^']+)'", self.log.read_text()):
                self.reached.setdefault(stage, time.monotonic())
            for path in self.kept("unfinished/*/curve.json"):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime_ns > self.started:
                        self.trained[path.parent.name] = read_json(path)[0]["epoch"] - 1
            self.finished.update(path.parent.name for path in self.kept(KEPT["folds"]))
            due = due or (time.monotonic() + delay if done() else None)
            if due and time.monotonic() >= due:
                return True
            time.sleep(0.05)
        return False

    def kept(self, pattern: str) -> list[Path]:
        with suppress(FileNotFoundError):  # A finished fit is deleting its work.
            return list(self.workspace.glob(f".facefold/{pattern}"))
        return []

    def kill(self, way: str) -> int:
        """Returns how many processes are still there ten seconds later, and ends them."""
        pid = self.process.pid
        stages = psutil.Process(pid).children()
        with suppress(ProcessLookupError):
            if way in ("Ctrl-C", "kill -9 all"):
                os.killpg(pid, signal.SIGINT if way == "Ctrl-C" else signal.SIGKILL)
            else:  # The stage alone is what a machine out of memory kills.
                os.kill(stages[0].pid if way == "kill -9 stage" and stages else pid, signal.SIGKILL)
        deadline = time.monotonic() + 10
        while (left := self._alive()) and time.monotonic() < deadline:
            time.sleep(0.2)
        if left:
            os.killpg(pid, signal.SIGKILL)
        self.process.wait()
        return left

    def _alive(self) -> int:
        count = 0
        for process in psutil.process_iter():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                ours = os.getpgid(process.pid) == self.process.pid
                count += ours and process.status() != psutil.STATUS_ZOMBIE
        return count


@dataclass(frozen=True)
class Moment:
    """`delay` seconds after DVC comes to `stage`, and the cache has gained a file like `after`."""

    stage: str
    delay: float
    after: str | None = None

    def wait(self, repro: Repro) -> bool:
        before = set(repro.kept(self.after)) if self.after else set()

        def done() -> bool:
            has_gained = not self.after or set(repro.kept(self.after)) - before
            is_past = self.stage in list(repro.reached)[:-1]
            return self.stage in repro.reached and bool(has_gained or is_past)

        return repro.wait(done, self.delay)


def draw_moments(seconds: dict[str, float], rng: random.Random) -> list[Moment]:
    """In the order in which a run meets them."""
    stages = rng.sample(list(seconds), 4)
    seconds = {**seconds, NET: seconds[NET] / 4}  # Its later parts have moments of their own.
    moments = [
        *(Moment(stage, rng.uniform(0, 0.9 * seconds[stage])) for stage in stages),
        Moment(NET, rng.uniform(0, 5), KEPT["trials"]),
        Moment(NET, rng.uniform(0, 4), KEPT["epochs"]),
        Moment(NET, rng.uniform(0, 0.5), "../results/net/*/run.json"),
    ]
    return sorted(moments, key=lambda moment: list(seconds).index(moment.stage))


def new_workspace(folder: Path) -> Path:
    init_workspace(folder, demo=False)
    with editing_params(folder) as params:
        params.update(load_yaml(PARAMS))
    (folder / "pipelines/slow.yaml").write_text(RECIPE)
    (folder / "slow.py").write_text(NETWORK)
    return folder


def results(workspace: Path) -> dict[str, pd.DataFrame]:
    return {
        f"{folder.relative_to(workspace)}/{name}": Record(folder)
        .table(name)
        .drop(columns="seconds", errors="ignore")
        for folder in record_folders(workspace / "results")
        for name in COMPARED
    }


def unversioned(workspace: Path) -> set[str]:
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    return set(subprocess.check_output(command, cwd=workspace, text=True).splitlines())


def faults(workspace: Path, unbroken: Path) -> Iterator[str]:
    ours, theirs = results(workspace), results(unbroken)
    yield from (f"{key} differs" for key in theirs if not theirs[key].equals(ours.get(key)))
    if stray := unversioned(workspace) - unversioned(unbroken):
        yield f"git would add {len(stray)} more files, such as {min(stray)}"
    yield from (f"{path} is left" for path in workspace.rglob("*.partial"))
    verified = subprocess.run(["facefold", "verify"], cwd=workspace, capture_output=True, text=True)
    if verified.returncode or "Not checked" in verified.stdout:
        yield f"facefold verify: {verified.stdout}"


def main(kills: int, seed: int, folder: Path) -> bool:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
    unbroken = Repro(new_workspace(folder / "unbroken"))
    unbroken.wait()
    if unbroken.process.returncode:
        sys.exit(f"The unbroken run failed; see {unbroken.log}.")
    times = [*unbroken.reached.values(), time.monotonic()]
    seconds = {stage: times[n + 1] - times[n] for n, stage in enumerate(unbroken.reached)}

    rng, done, runs, failed = random.Random(seed), 0, 0, False
    while done < kills:
        runs += 1
        attempts, problems = [repro := Repro(new_workspace(folder / f"run-{runs}"))], []
        for moment in draw_moments(seconds, rng)[: kills - done]:
            if not moment.wait(repro):
                break
            way, done = WAYS[done % len(WAYS)], done + 1
            stage = list(repro.reached)[-1]
            if left := repro.kill(way):
                problems.append(f"{left} processes outlived kill {done}")
            kept = ", ".join(f"{len(repro.kept(files))} {name}" for name, files in KEPT.items())
            print(f"{done:3} {way:14} in {stage:15} kept: {kept}", flush=True)
            attempts.append(repro := Repro(repro.workspace))
        repro.wait()
        resumed = [epochs for attempt in attempts for epochs in attempt.trained.values() if epochs]
        if any(old.finished & new.trained.keys() for old, new in combinations(attempts, 2)):
            problems.append("a finished fold was trained again")
        if repro.process.returncode:
            problems.append(f"dvc repro failed; see {repro.log}")
        else:
            problems += faults(repro.workspace, unbroken.workspace)
        verdict = "; ".join(problems) or "identical"
        print(f"Run {runs}: {verdict}. Trainings went on after epochs {resumed}.", flush=True)
        failed = failed or bool(problems)
    return not failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="keeps the workspaces and their logs")
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp(prefix="facefold-kills-"))
    print(f"Workspaces and logs: {folder}", flush=True)
    sys.exit(not main(options.kills, options.seed, folder))
