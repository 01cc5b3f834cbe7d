"""CPU time and peak memory of each step around training, as a generated data set grows.

    python benchmarks/scale.py 35887 358870 [--steps faces features] [--folder FOLDER]

Each step runs in a process of its own. Ten times FER-2013 takes 5 GB of disk and 360,000 files.
Needs Linux. Set OMP_NUM_THREADS=1.
"""

import argparse
import os
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from facefold.analysis.leaks import Copies
from facefold.analysis.summary import summarise
from facefold.auditing.predictions import score_predictions
from facefold.datasets import read_dataset
from facefold.datasets.cropping import hash_sources, prepare_faces
from facefold.datasets.predictions import read_predictions
from facefold.datasets.store import Dataset
from facefold.files import write_json
from facefold.labels import LABELS
from facefold.protocols.registry import make_folds
from facefold.records.record import PROBABILITY, Tables, folds_table
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import Extraction

CLASSES = np.array(LABELS[:7])
NO_TWINS = pd.DataFrame({"first": [], "second": []}, dtype=int)


def generate(folder: Path, count: int) -> None:
    """Noise in FER-2013's form, and a label table of empty files, a hundred a person."""
    rng = np.random.default_rng(0)
    codes, rows = rng.integers(7, size=count), np.arange(count)
    halves = [" ".join(map(str, half)) for half in rng.integers(256, size=(1000, 24 * 48))]
    usage = np.array(["Training"] * 8 + ["PublicTest", "PrivateTest"])[10 * rows // count]
    with (folder / "fer2013.csv").open("w") as file:
        file.write("emotion,pixels,Usage\n")
        for row, code, split in zip(rows, codes, usage, strict=True):
            file.write(f"{code},{halves[row % 1000]} {halves[row // 1000 % 1000]},{split}\n")

    table = pd.DataFrame({"label": CLASSES[codes], "subject": [f"p{n}" for n in rows // 100]})
    table["path"] = table["subject"] + [f"/{row}.jpg" for row in rows]
    for subject in table["subject"].unique():
        (folder / "files" / subject).mkdir(parents=True)
    for path in table["path"]:
        (folder / "files" / path).touch()
    table.to_csv(folder / "files/labels.csv", index=False)
    guesses = CLASSES[rng.integers(7, size=count)]
    table[["path"]].assign(predicted=guesses, fold=rows % 5).to_csv(folder / "predictions.csv")
    manifest = table.rename(columns={"path": "id"}).assign(group=rows, status="ok")
    manifest.assign(source=manifest["id"], digest=manifest["id"]).to_parquet(folder / "manifest")


def faces(folder: Path) -> None:
    dataset = read_dataset(folder / "fer2013.csv")
    sources = hash_sources(dataset, folder)
    prepare_faces(dataset, sources, Preparation(detector="none"), folder / "faces")


def features(folder: Path) -> None:
    extraction = Extraction(size=48, equalise=True)
    os.environ["FACEFOLD_CACHE"] = tempfile.mkdtemp(dir=folder)
    Dataset(folder / "faces").tensors(extraction)


def label_table(folder: Path) -> None:
    read_dataset(folder / "files")


def folds(folder: Path) -> None:
    manifest = pd.read_parquet(folder / "manifest")
    make_folds("kfold", manifest)
    folds_table(make_folds("subject-kfold", manifest)).to_parquet(folder / "folds")


def record(folder: Path) -> None:
    manifest, drawn = (pd.read_parquet(folder / name) for name in ("manifest", "folds"))
    tested = drawn[drawn["role"] == "test"]
    shares = np.random.default_rng(0).dirichlet(np.ones(7), len(tested))
    predictions = manifest[["id", "label"]].iloc[tested["row"]]
    predictions = predictions.assign(
        seed=0,
        fold=tested["fold"].to_numpy(),
        predicted=CLASSES[shares.argmax(1)],
        temperature=1.0,
        **{PROBABILITY + name: column for name, column in zip(CLASSES, shares.T, strict=True)},
    )
    tables = {"samples": manifest, "folds": drawn, "predictions": predictions, "twins": NO_TWINS}
    tables |= {"stress": pd.DataFrame(), "neighbours": pd.DataFrame()}
    write_json(folder / "metrics.json", summarise(Tables(tables)))
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet")


def prediction_table(folder: Path) -> None:
    manifest = pd.read_parquet(folder / "manifest")
    copies = Copies(manifest, NO_TWINS)
    table = read_predictions(folder / "predictions.csv", manifest, folder / "files")
    score_predictions("predictions.csv", table, manifest, copies)


STEPS = {s.__name__: s for s in (faces, features, label_table, folds, record, prediction_table)}


def peak_megabytes() -> float:
    """Unlike `ru_maxrss`, this holds nothing of the parent process. Mapped files count."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(step: Callable[[Path], None], folder: Path) -> tuple[float, float]:
    """CPU seconds and megabytes, beyond those of importing."""
    seconds, megabytes = time.process_time(), peak_megabytes()
    step(folder)
    return time.process_time() - seconds, peak_megabytes() - megabytes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="+")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--folder", type=Path, help="keeps the generated data for another call")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for count in options.counts:
            folder = (options.folder or Path(scratch)).absolute() / str(count)
            if not (folder / "manifest").exists():
                folder.mkdir(parents=True)
                generate(folder, count)
            for name in options.steps:
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    seconds, megabytes = pool.submit(measure, STEPS[name], folder).result()
                print(f"{count:9,} {name:17} {seconds:6.1f} s {megabytes:6.0f} MB", flush=True)
