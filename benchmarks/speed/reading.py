"""Reading a table of pixels, and preparing faces from photos and from clips."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.speed.timing import seconds
from facefold.datasets import read_dataset
from facefold.datasets.cropping import cached_faces
from facefold.datasets.demo import generate
from facefold.datasets.opening import open_raw
from facefold.progress import SILENT
from facefold.settings.preparation import Preparation


def run(bench):
    settings = Preparation(size=128, detector="viola-jones")
    pixel_table(bench, 3600 * bench.scale)
    faces, eyes = (
        cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_{name}.xml")
        for name in ("frontalface_alt2", "eye")
    )

    def crop(bgr):
        grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        for x, y, width, height in faces.detectMultiScale(grey, 1.1, 3)[:1]:
            face = grey[y : y + height, x : x + width]
            return cv2.resize(face, (128, 128)), eyes.detectMultiScale(face)
        return None

    def clip(path):
        video, frames = cv2.VideoCapture(str(path)), []
        while (frame := video.read()[1]) is not None:
            frames.append(frame)
        return [crop(frames[i]) for i in np.linspace(0, len(frames) - 1, 8).astype(int)]

    for kind, read, options in (
        ("photos of 448x448", lambda path: crop(cv2.imread(str(path))), {"size": 224, "people": 3}),
        ("clips of 256x256", clip, {"size": 128, "people": 1, "frames": 16}),
    ):
        folder = Path(kind.split()[0])
        generate(folder, takes=1, margin=0.5, **options)
        files = multiplied(folder, bench.scale)
        ours = seconds(lambda f=folder: cached_faces(open_raw(f, settings), SILENT))
        theirs = seconds(lambda read=read, files=files: list(map(read, files)))
        bench.show(f"Faces of {len(files)} {kind}", ours, "OpenCV's face and eye cascades", theirs)


def multiplied(folder, times):
    """Copies serve, as nothing here remembers a file by its content."""
    table = pd.read_csv(folder / "labels.csv")
    parts = [table.assign(path=f"{n}-" + table["path"].str.replace("/", "-")) for n in range(times)]
    for part in parts:
        for name, source in zip(part["path"], table["path"], strict=True):
            (folder / name).write_bytes((folder / source).read_bytes())
    (table := pd.concat(parts)).to_csv(folder / "labels.csv", index=False)
    return [folder / name for name in table["path"]]


def pixel_table(bench, count):
    rng = np.random.default_rng(0)
    images = [" ".join(map(str, row)) for row in rng.integers(0, 256, (100, 48 * 48)).tolist()]
    table = {
        "emotion": rng.integers(0, 7, count),
        "pixels": np.resize(np.array(images, object), count),
    }
    pd.DataFrame(table).assign(Usage="Training").to_csv(path := Path("fer2013.csv"), index=False)
    ours = seconds(lambda: read_dataset(path).pixels)
    theirs = seconds(
        lambda: [np.fromstring(row, np.uint8, sep=" ") for row in pd.read_csv(path)["pixels"]]
    )
    bench.show(f"Reading {count:,} rows of FER-2013's format", ours, "pandas and NumPy", theirs)
