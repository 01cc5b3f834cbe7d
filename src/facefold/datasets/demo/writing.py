"""Writes the drawn faces as stills or clips, with their table."""

import csv
from itertools import product
from pathlib import Path

import av
import numpy as np
from PIL import Image

from facefold.datasets.dataset import MARKER, UNCROPPED
from facefold.datasets.demo.people import EXPRESSIONS, invent_person
from facefold.datasets.demo.portrait import Shot, draw
from facefold.errors import UserError
from facefold.files import atomic

NOTICE = "These faces are drawn by facefold: scores on them say nothing about real people.\n"
FRAME_RATE = 10


def generate(
    target: Path,
    *,
    people: int = 10,
    takes: int = 2,
    frames: int = 1,
    seed: int = 0,
    size: int = 96,
    margin: float = 0.0,
) -> None:
    """Write `takes` samples of each person and expression into `target`, with `labels.csv`.

    One frame gives PNG stills, more give H.264 clips that go from a resting face to the apex.
    Images are the common crop at `size` pixels. `margin` adds that share of `size` on every
    side, for a detector to work on: 0.5 shows head and shoulders.
    """
    if min(people, takes, frames, size) < 1 or min(seed, margin) < 0:
        raise UserError(
            "The demo set needs people, takes, frames and size of at least 1, "
            "and no negative seed or margin."
        )
    if frames > 1 and size % 2:
        raise UserError(f"H.264 clips need an even size: use {size + 1} in place of {size}.")
    occupied = target.is_file() or any(target.glob("*"))
    if occupied and not (target / MARKER).exists():
        raise UserError(f"The demo set would replace what is in {target}: name a new folder.")

    onset = (1 - np.cos(np.linspace(0, np.pi, frames))) / 2 if frames > 1 else np.ones(1)
    rows = [("path", "label", "subject", "skin", "hair")]
    with atomic(target) as folder:
        for number in range(people):
            # A stream a person, so that asking for more people leaves the first ones as they were.
            rng = np.random.default_rng([seed, number])
            person, subject = invent_person(number, rng), f"P{number + 1:02}"
            skin = "dark" if person.tone > 0.5 else "light"
            (folder / subject).mkdir(parents=True)
            # As in a real session, takes of one expression share much of their pose and light.
            poses = {label: Shot().varied(rng, 1) for label in EXPRESSIONS}
            for take, label in product(range(takes), EXPRESSIONS):
                apex = person.manner[label] * rng.uniform(0.8, 1.1)
                apex += rng.normal(0, 0.04, len(apex))
                shot = poses[label].varied(rng, 0.2)
                activations = (person.resting + onset[:, None] * apex).clip(0, 1.2)
                clip = [draw(person, now, shot, size, round(size * margin)) for now in activations]
                path = f"{subject}/{label}-{take + 1}.{'mp4' if frames > 1 else 'png'}"
                if frames > 1:
                    _write_clip(folder / path, clip)
                else:
                    Image.fromarray(clip[0]).save(folder / path, compress_level=1)
                rows.append((path, label, subject, skin, person.haircut))
        with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        (folder / MARKER).write_bytes((NOTICE + UNCROPPED if margin else NOTICE).encode())
        # An interrupted `dvc repro` takes back the entries that it made in any .gitignore.
        (folder / ".gitignore").write_bytes(b"*\n")


def _write_clip(path: Path, clip: list[np.ndarray]) -> None:
    with av.open(path, "w") as container:
        # With several threads, x264's bytes would depend on the number of cores.
        options = {"crf": "18", "preset": "veryfast", "threads": "1"}
        stream = container.add_stream("libx264", rate=FRAME_RATE, options=options)
        stream.height, stream.width = clip[0].shape[:2]
        for pixels in clip:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
