"""What handling MLflow's SQLite file directly gains over its client, each in a new process."""

import sys
from pathlib import Path

import facefold
from benchmarks.speed.timing import command
from facefold.datasets import demo

OPEN = """
from pathlib import Path
from facefold.tracking.store import Store
store = Store(Path({folder!r}))
"""


def run(bench):
    people = 12 * bench.scale
    demo.generate(Path("drawn"), people=people, takes=1, size=32)
    fixed = {"search.sampler": "none"}
    (record,) = facefold.evaluate("drawn", "lbp-svm", "loso", cropped=True, set=fixed)
    key, count = record.run["experiment_key"], people + 2

    def seconds(code, folder="."):
        Path(folder).mkdir(exist_ok=True)
        return command(sys.executable, "-c", OPEN.format(folder=folder) + code)[0]

    query = f"tags.`facefold.family` = '{key}'"
    ours = seconds(f"assert len(store.family({key!r}).runs) == {count}")
    theirs = seconds(f"assert len(store.search({query!r})) == {count}")
    bench.show(f"Reading {count} runs, as a second `dvc repro` does", ours, "The client", theirs)
    if bench.scale == 1:
        ours = seconds("store.search('')", "ours")
        theirs = seconds("import mlflow; mlflow.MlflowClient(store.uri)", "theirs")
        bench.show("Creating `mlflow.db`", ours, "The client", theirs)
