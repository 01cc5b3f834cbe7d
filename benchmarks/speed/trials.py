"""A search on two Dask workers, with its trials trained ahead and without."""

import os
import shutil
from pathlib import Path

from distributed import LocalCluster

import facefold
from benchmarks.speed.timing import seconds
from facefold.datasets.demo import generate


def run(bench):
    generate(Path("drawn"), people=10, takes=3, size=48)
    data = facefold.load("drawn", cropped=True)
    search = {"trials": 15, "prune": False, "proxy": {"training.steps": 10 * bench.scale}}

    def study(sampler, workers):
        for kept in ("fits", "trials"):
            shutil.rmtree(Path(".facefold", kept), ignore_errors=True)
        changes = {"input.size": 48, "training.epochs": 2, "search": search | {"sampler": sampler}}
        options = {"set": changes, "threads": 1, "workers": workers, "track": False}
        return seconds(lambda: facefold.evaluate(data, "convnet", "holdout", **options))

    local = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        os.environ["FACEFOLD_SCHEDULER"] = cluster.scheduler_address
        try:
            study("tpe", 2)  # Both workers import their libraries.
            for sampler in ("random", "kgmo"):
                what = f"A {sampler} search of 15 trials, trained ahead on two workers"
                bench.show(what, study(sampler, 2), "One after another", study(sampler, 1))
        finally:
            del os.environ["FACEFOLD_SCHEDULER"]
