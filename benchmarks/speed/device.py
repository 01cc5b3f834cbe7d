"""Check and time all that facefold does on a GPU, within 8 minutes. On a CPU it is much smaller.

It needs torch, Lightning and timm, but neither DVC, MLflow nor Optuna.
"""

import os
import sys
import time
import traceback
from functools import partial
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import pandas as pd

from benchmarks.speed import training as throughput
from benchmarks.speed.device_checks import checks
from benchmarks.speed.timing import command, seconds, timed
from benchmarks.speed.training import noise, swift
from facefold.evaluation.fit import Fit, TestRows
from facefold.evaluation.runner import run_fits
from facefold.models.network import NetworkEstimator
from facefold.models.neural import feed, module
from facefold.models.neural.training import fit_network
from facefold.models.subset import Features, Subset
from facefold.networks.hardware import best_device, describe
from facefold.settings.recipe import load_recipe

LAST_START = 6 * 60  # Seconds after which no further part begins.
GOALS = {"swift": (0.70, 10), "best": (0.733, 60)}  # On FER-2013 and an H100: accuracy, seconds.
FER_SPLITS = {"Training": 28_709, "PublicTest": 3_589, "PrivateTest": 3_589}


def run(bench):
    """A part that fails is named at the end, and costs no other part its figures."""
    if bench.scale != 1:
        return
    # Other processes start in a scratch folder, where a relative PYTHONPATH leads nowhere.
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    started, failed, left_out = time.monotonic(), [], []
    parts = {check.__name__: check for check in checks()}
    timings = {"the goals": goals, "LOSO": loso, "the usual recipe": throughput.run, "steps": steps}
    if on_gpu():
        timings["compiling"] = compiling
    parts |= {f"times {name}": partial(timing, bench) for name, timing in timings.items()}
    print(f"On {describe(best_device())}:", file=sys.stderr)
    for name, part in parts.items():
        name = name.replace("_", " ")
        if time.monotonic() - started > LAST_START:
            left_out.append(name)
            continue
        try:
            passed = part() in (None, True)
        except Exception:
            traceback.print_exc()
            passed = False
        if not passed:
            failed.append(name)
        verdict = "ok" if passed else "FAILED"
        print(f"{time.monotonic() - started:4.0f} s  {name}: {verdict}", file=sys.stderr)
    if failed or left_out:
        sys.exit(f"Failed: {failed}. Left out for lack of time: {left_out}.")


def on_gpu():
    return best_device().type != "cpu"


def goals(bench):
    """Without --fer2013 the images are noise, of which only the time tells anything."""
    path, shorter = bench.options.fer2013, {} if on_gpu() else {"epochs": 1, "steps": 1}
    counts = [count if on_gpu() else 32 for count in FER_SPLITS.values()]
    train, validation, test = fer2013(path, counts) if path else map(noise, counts)
    for name, (accuracy, allowed) in GOALS.items():
        recipe = load_recipe(name, {"training": shorter} if shorter else {}, Path()).resolved(False)
        model, taken = timed(partial(fit_network, recipe, train, validation, 0))
        what = f"`{name}` on {len(train):,} images of {'FER-2013' if path else 'noise'}"
        if path:
            right = model.scores(test.features, test.rows).argmax(1) == test.targets
            what += f": {right.mean():.1%}"
        goal = (f"The goal for an H100, at {accuracy:.1%}", allowed) if on_gpu() else ()
        bench.show(what, taken, *goal)


def fer2013(path, counts):
    table = pd.read_csv(path)
    for usage, count in zip(FER_SPLITS, counts, strict=True):
        part = table[table["Usage"] == usage].head(count)
        values = np.stack([np.fromstring(text, np.uint8, sep=" ") for text in part["pixels"]])
        features = Features(values.reshape(-1, 1, 48, 48, 1))
        yield Subset(features, np.arange(len(part)), part["emotion"].to_numpy(), 7)


def loso(bench):
    """Also whether a fit among many gives what it does alone."""
    people, each = (24, 60) if on_gpu() else (4, 14)
    samples = noise(people * each)
    rows, subjects = samples.rows, samples.rows % people
    shorter = {} if on_gpu() else {"training.epochs": 1, "training.steps": 2}
    estimator = NetworkEstimator(load_recipe("swift", shorter, Path()).resolved(clips=False))

    def fold(subject):
        """Planning it from a manifest would need the libraries that read images."""
        tested, validated = subjects == subject, subjects == (subject + 1) % people
        development = np.concatenate([rows[~tested & ~validated], rows[validated]])
        work = Path(uuid4().hex).absolute()
        return Fit(
            estimator=estimator,
            seed=0,
            fold=str(subject),
            development=samples.take(development),
            training_count=len(development) - each,
            inner=None,
            test=TestRows(samples.features, rows[tested], {}, rows[:0]),
            compared=rows[:0],
            keeps_weights=False,
            threads=1,
            device=estimator.device(),
            folder=work / "finished",
            unfinished=work / "unfinished",
            trial_memory=work / "trials",
        )

    def fitted(count):
        run_fits(fits := list(map(fold, range(count))))
        return fits[0].result().arrays["probabilities"]

    alone, one = timed(partial(fitted, 1))
    among_others, every = timed(partial(fitted, people))
    start = command(sys.executable, "-c", "import facefold.models.neural.training")[0]
    what = f"LOSO of {people} folds on {len(rows):,} images, with all starts"
    bench.show(what, start + every, "The goal for an H100: five times one fit", 5 * (start + one))
    again = seconds(partial(fitted, people))
    bench.show("Again, with no process to start", again, "Five times one fit", 5 * one)
    return np.array_equal(alone, among_others)


def images_a_second(**changes):
    """Of `swift`'s second epoch, and the seconds by which its first was longer."""
    train, times = noise(4096), [time.perf_counter()]
    recipe = swift(epochs=2, steps=300 if on_gpu() else 2, **changes)
    few = train.take(np.arange(16))
    fit_network(recipe, train, few, 0, lambda epoch: times.append(time.perf_counter()))
    first, second = np.diff(times)
    return recipe.training.steps * recipe.training.batch / second, first - second


def steps(bench):
    usual = images_a_second()[0]
    with patch.object(feed, "_uploaded", lambda *_: None), patch.object(feed, "_HOST_BYTES", 0):
        streamed = images_a_second()[0]
    bench.show("Training on streamed data", streamed, "Data on the device", usual, "images/s")
    if on_gpu():
        with patch.object(module, "steps_together", lambda *_: False):
            plain = images_a_second()[0]
        bench.show("Training with CUDA graphs", usual, "Without", plain, "images/s")


def compiling(bench):
    rate, wait = images_a_second(compile=True)
    what = f"Compiled training, after {wait:.0f} s of compiling"
    bench.show(what, rate, "Not compiled", images_a_second()[0], "images/s")
