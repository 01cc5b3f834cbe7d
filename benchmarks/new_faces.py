"""How well facefold finds people and augmented copies where it is told neither.

    python benchmarks/new_faces.py leaks PATH [--cropped] [--frames 4] [--by gender ethnicity]
    python benchmarks/new_faces.py gap PATH [--cropped] [--frames 4] [--method hog-svm]
    python benchmarks/new_faces.py copies PATH [--cropped] [--frames 4] [--size 48]
    python benchmarks/new_faces.py scaling 36000 360000

PATH is a data set with subjects, which serve only to judge the result. `--frames` makes stills of
so many frames of each clip. Set OMP_NUM_THREADS=1.
"""

import argparse
import runpy
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import facefold
from facefold.datasets.store import Dataset
from facefold.duplicates import find_twins
from facefold.features.pixels import spread
from facefold.identity.embedding import unit
from facefold.identity.grouping import look_alike_groups

augment = runpy.run_path(str(Path(__file__).with_name("duplicates.py")))["augment"]
COPIES = 200


def read(arguments: argparse.Namespace) -> tuple[np.ndarray, pd.DataFrame]:
    """The crops and their manifest, in a random order. The frames of a clip share a `take`."""
    detector = "none" if arguments.cropped else "viola-jones"
    data = facefold.load(arguments.path, detector=detector, size=arguments.size)
    manifest = data.manifest.assign(take=data.manifest["group"]).query("status == 'ok'")
    faces = data.faces[manifest.index]
    if arguments.frames:
        faces = faces[:, spread(faces.shape[1], arguments.frames)].reshape(-1, 1, *faces.shape[2:])
        manifest = manifest.loc[manifest.index.repeat(arguments.frames)]
    order = np.random.default_rng(0).permutation(len(manifest))
    return faces[order], manifest.iloc[order].reset_index(drop=True)


def load(faces: np.ndarray, manifest: pd.DataFrame, subjects: bool) -> Dataset:
    named = list(manifest["subject"]) if subjects else None
    return facefold.load(faces, list(manifest["label"]), named)


def leaks(arguments: argparse.Namespace) -> None:
    """The share of test samples whose subject is in training or validation."""
    faces, manifest = read(arguments)
    folds = load(faces, manifest, subjects=False).folds("cluster-kfold")
    subjects, leaked = manifest["subject"], pd.Series(False, manifest.index)
    for fold in folds:
        leaked[fold.test] = subjects[fold.test].isin(subjects[fold.development])
    print(
        f"{leaked.sum():,} of {len(leaked):,} samples leak ({leaked.mean():.1%}), of "
        f"the subjects {sorted(set(subjects[leaked]))}"
        f"; folds of {', '.join(str(len(fold.test)) for fold in folds)}"
    )
    for column in arguments.by:
        for value, own in leaked.groupby(manifest[column].fillna("unstated")):
            print(f"  {column} {value}: {own.sum()} of {len(own)}")


def gap(arguments: argparse.Namespace) -> None:
    faces, manifest = read(arguments)
    sets = load(faces, manifest, subjects=True), load(faces, manifest, subjects=False)
    for method in arguments.method or ("hog-svm", "swift-svm"):
        for data, protocol in zip(sets, ("subject-kfold", "cluster-kfold"), strict=True):
            with tempfile.TemporaryDirectory() as out:
                options = {"set": {"input.probes": 0}, "out": out, "track": False, "workers": 1}
                (record,) = facefold.evaluate(data, method, protocol, **options)
            accuracy, interval = record.metrics["accuracy"], record.metrics["interval"]
            print(
                f"{method}, {protocol}: {accuracy:.1%} ({interval['low']:.1%} to "
                f"{interval['high']:.1%}), {record.run['tells']}",
                flush=True,
            )


def copies(arguments: argparse.Namespace) -> None:
    """Add augmented copies of some samples. Any other pair from two takes is false."""
    faces, manifest = read(arguments)
    count = min(COPIES, len(faces))
    planted = [
        [augment(frame, np.random.default_rng(row)).reshape(frame.shape) for frame in clip]
        for row, clip in enumerate(faces[:count])
    ]
    source = np.concatenate([np.arange(len(faces)), np.arange(count)])
    takes = manifest["take"].to_numpy()[source]
    clean, twins = find_twins(faces), find_twins(np.concatenate([faces, planted]))
    found = np.sum(source[twins.first] == source[twins.second])
    false = [np.sum(takes[each.first] != takes[each.second]) for each in (clean, twins)]
    print(
        f"{found} of {count} copies found; false pairs: {false[0]} in the clean set, "
        f"{false[1]} with the copies"
    )


def scaling(arguments: argparse.Namespace) -> None:
    """Grouping alone, on random embeddings of people with 40 samples each."""
    rng = np.random.default_rng(0)
    for count in arguments.counts:
        person, labels = np.arange(count) // 40, rng.integers(7, size=count)
        noise = unit(rng.standard_normal((count, 64), np.float32))
        people = unit(rng.standard_normal((count, 64), np.float32))
        start = time.process_time()
        groups = look_alike_groups(unit(people[person] + 0.6 * noise), labels, np.arange(count))
        seconds = time.process_time() - start
        split = pd.Series(groups).groupby(person).nunique() > 1
        print(f"{count:>8,} samples {seconds:6.1f} s CPU, {split.sum()} of {len(split):,} split")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for run in (leaks, gap, copies):
        command = commands.add_parser(run.__name__)
        command.add_argument("path", type=Path)
        command.add_argument("--cropped", action="store_true")
        command.add_argument("--frames", type=int)
        command.add_argument("--size", type=int)
        command.set_defaults(run=run)
    commands.choices["leaks"].add_argument("--by", nargs="+", default=[], metavar="COLUMN")
    commands.choices["gap"].add_argument("--method", action="append")
    command = commands.add_parser("scaling")
    command.add_argument("counts", type=int, nargs="+")
    command.set_defaults(run=scaling)
    cv2.setNumThreads(1)
    chosen = parser.parse_args()
    chosen.run(chosen)
