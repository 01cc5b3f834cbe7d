"""What the audit finds of planted shortcuts and flipped labels.

    python benchmarks/findings.py shortcuts PATH [--cropped] [--samples 240]
    python benchmarks/findings.py flips PATH [--cropped] [--subjects A,B] [--hide-subjects]
    python benchmarks/findings.py votes RECORD --votes fer2013new.csv

Shortcuts are planted in files, which are then read and cropped like any others.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd

import facefold
from facefold.analysis.doubts import record_doubts
from facefold.auditing.labels import label_findings
from facefold.auditing.shortcuts import find_shortcuts
from facefold.datasets.store import Dataset
from facefold.duplicates.groups import with_twins
from facefold.media import read_frames
from facefold.progress import SILENT
from facefold.records.record import Record

Edit = Callable[[np.ndarray, int], np.ndarray]  # Of a frame and its class's number.


def smaller(pixels: np.ndarray, code: int) -> np.ndarray:
    side = len(pixels) // 4 * 2
    return pixels if code else cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)


def upscaled(pixels: np.ndarray, code: int) -> np.ndarray:
    return cv2.resize(smaller(pixels, code), pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def blurred(pixels: np.ndarray, code: int) -> np.ndarray:
    return pixels if code else cv2.GaussianBlur(pixels, (0, 0), 1.0)


def darker(pixels: np.ndarray, code: int) -> np.ndarray:
    return pixels if code else (0.8 * pixels).astype(np.uint8)


def noisy(pixels: np.ndarray, code: int) -> np.ndarray:
    noise = np.random.default_rng(pixels.sum()).normal(0, 5, pixels.shape)
    return pixels if code else (pixels + noise).clip(0, 255).astype(np.uint8)


def background(pixels: np.ndarray, code: int) -> np.ndarray:
    """A grey of its own for each class, outside an ellipse that touches the edges."""
    down, across = (np.linspace(-1, 1, side) for side in pixels.shape[:2])
    outside = np.add.outer(down**2, across**2) > 1
    return np.where(outside[..., None], np.uint8(60 + 20 * code), pixels)


def corner_mark(pixels: np.ndarray, code: int) -> np.ndarray:
    marked, side = pixels.copy(), 0 if code else len(pixels) // 20
    marked[:side, :side] = 0
    return marked


def unchanged(pixels: np.ndarray, code: int) -> np.ndarray:
    return pixels


EDITS: dict[str, Edit] = {
    "nothing": unchanged,
    "format": unchanged,
    **{edit.__name__: edit for edit in (smaller, upscaled, blurred, darker, noisy)},
    **{edit.__name__: edit for edit in (background, corner_mark)},
}


def save(frames: list[np.ndarray], stem: Path, other_format: bool) -> Path:
    if len(frames) == 1:
        path = stem.with_suffix(".jpg" if other_format else ".png")
        cv2.imwrite(str(path), frames[0][..., ::-1])
        return path
    path = stem.with_suffix(".mkv" if other_format else ".mp4")
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 3, {"preset": "veryfast", "crf": "18"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def shortcuts(data: Dataset, samples: int) -> None:
    chosen = data.manifest.sample(min(samples, len(data)), random_state=0)
    clips = [
        [
            np.atleast_3d(frame.pixels) * np.ones(3, np.uint8)
            for frame in read_frames(Path(data.raw, source), 4 if data.clips else 1)
        ]
        for source in chosen["source"]
    ]
    shuffled = np.random.default_rng(0).permutation(chosen["label"])
    for kind, labels in (("true", chosen["label"].to_numpy()), ("random", shuffled)):
        codes = pd.factorize(labels, sort=True)[0].tolist()
        for name, edit in EDITS.items():
            with tempfile.TemporaryDirectory() as folder:
                os.environ["FACEFOLD_CACHE"] = str(Path(folder, "cache"))
                paths = [
                    save(
                        [edit(frame, code) for frame in clip],
                        Path(folder, str(number)),
                        name == "format" and not code,
                    )
                    for number, (clip, code) in enumerate(zip(clips, codes, strict=True))
                ]
                table = chosen.filter(["subject"]).assign(path=list(map(str, paths)), label=labels)
                planted = facefold.load(table, detector=data.info["preparation"]["detector"])
                found = find_shortcuts(planted, planted.manifest, planted.manifest.get("subject"))
            cues = ", ".join(f"{each['cue']} {each['auc']:.2f}" for each in found)
            print(f"{kind} labels, {name}: {cues or 'none'}", flush=True)


def flips(data: Dataset, hide_subjects: bool, draws: int) -> None:
    manifest = with_twins(data.manifest, data.twins())
    manifest = manifest.drop(columns=["subject"] if hide_subjects else [])
    clean = label_findings(data, manifest, SILENT)
    print(f"As given: {len(clean['doubtful_labels'])} doubts among {len(data)} samples")
    print(f"Permuted: {clean['permuted_classes']}")
    codes, classes = pd.factorize(manifest["label"])
    count, shares = round(len(data) / 10), []
    for seed in range(100, 100 + draws):
        rng = np.random.default_rng(seed)
        rows, changed = rng.choice(len(data), count, replace=False), codes.copy()
        changed[rows] = (codes[rows] + rng.integers(1, len(classes), count)) % len(classes)
        found = label_findings(data, manifest.assign(label=classes[changed]), SILENT)
        first = [doubt["id"] for doubt in found["doubtful_labels"][:count]]
        shares.append(manifest["id"].iloc[rows].isin(first).mean())
    print(f"Flipped among the first {count}: {np.mean(shares):.0%}", np.round(shares, 2))


def votes(record: Record, table: Path, first: int = 200) -> None:
    """How often FER+'s raters gave another answer more votes than a doubted label of FER-2013."""
    counts, samples = pd.read_csv(table).iloc[:, 2:], record.table("samples")
    own = counts.to_numpy()[samples.index, counts.columns.get_indexer(samples["label"])]
    contradicted = counts.max(axis=1) > own
    print(f"All tested labels: {contradicted[record.answers['row']].mean():.1%}")
    rows = record_doubts(record).index[:first]
    print(f"The first {len(rows)} doubts: {contradicted[rows].mean():.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["shortcuts", "flips", "votes"])
    parser.add_argument("path")
    parser.add_argument("--cropped", action="store_true")
    parser.add_argument("--samples", type=int, default=240)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--subjects")
    parser.add_argument("--hide-subjects", action="store_true")
    parser.add_argument("--votes", type=Path)
    given = parser.parse_args()
    if given.what == "votes":
        votes(Record(given.path), given.votes)
        return
    where = {"where": {"subject": given.subjects.split(",")}} if given.subjects else {}
    data = facefold.load(given.path, cropped=given.cropped, **where)
    if given.what == "shortcuts":
        shortcuts(data, given.samples)
    else:
        flips(data, given.hide_subjects, given.draws)


if __name__ == "__main__":
    main()
