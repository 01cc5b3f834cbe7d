"""CPU time and memory of `find_twins` as a set grows, and its recall of planted edits.

    python benchmarks/duplicates.py scaling 3600 36000 [--faces CROPS.npy]
    python benchmarks/duplicates.py recall CROPS.npy
    python benchmarks/duplicates.py index 3600 36000 [--faces CROPS.npy]

CROPS.npy holds uint8 stills, (N, 1, S, S, C). Set OMP_NUM_THREADS=1.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from facefold.duplicates import connected_groups, descriptor, find_twins
from facefold.duplicates.images import thumbnail
from facefold.duplicates.index import Index
from facefold.duplicates.search import MIN_COSINE, NEIGHBOURS

Rng = np.random.Generator


def reencode(image: np.ndarray, rng: Rng) -> np.ndarray:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 91))]
    return cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_UNCHANGED)


def resize(image: np.ndarray, rng: Rng) -> np.ndarray:
    side = round(len(image) * rng.uniform(0.5, 0.9))
    small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[:2], interpolation=cv2.INTER_CUBIC)


def recrop(image: np.ndarray, rng: Rng, most: float = 0.04) -> np.ndarray:
    """Shift by up to `most` of the side each way, zoom by twice that, turn by as many radians."""
    side = len(image)
    turn, zoom, *shift = rng.uniform(-most, most, 4)
    warp = cv2.getRotationMatrix2D((side / 2, side / 2), np.degrees(turn), 1 + 2 * zoom)
    warp[:, 2] += side * np.array(shift)
    return cv2.warpAffine(
        image, warp, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def brighten(image: np.ndarray, rng: Rng) -> np.ndarray:
    toned = 255 * (image / 255) ** rng.uniform(0.7, 1.4) * rng.uniform(0.8, 1.2)
    return toned.round().clip(0, 255).astype(np.uint8)


def watermark(image: np.ndarray, rng: Rng) -> np.ndarray:
    side = len(image)
    corner = side // 10, int(side * rng.uniform(0.3, 0.95))
    style = cv2.FONT_HERSHEY_SIMPLEX, side / 100, (255, 255, 255), max(1, side // 48), cv2.LINE_AA
    marked = cv2.putText(image.copy(), "stock", corner, *style)
    return cv2.addWeighted(image, 0.5, marked, 0.5, 0)


def mirror(image: np.ndarray, rng: Rng) -> np.ndarray:
    return cv2.flip(image, 1)


def augment(image: np.ndarray, rng: Rng) -> np.ndarray:
    """Turn by up to 20 degrees, zoom, shift, perhaps mirror, relight, add noise, and re-encode."""
    side = len(image)
    warp = cv2.getRotationMatrix2D((side / 2,) * 2, rng.uniform(-20, 20), rng.uniform(0.85, 1.2))
    warp[:, 2] += side * rng.uniform(-0.06, 0.06, 2)
    flags = rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])
    border = rng.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT])
    moved = cv2.warpAffine(image, warp, (side, side), flags=flags, borderMode=border)
    if rng.random() < 0.5:
        moved = mirror(moved, rng)
    noisy = moved * rng.uniform(0.85, 1.15) + rng.normal(0, rng.uniform(0, 8), moved.shape)
    return reencode(noisy.round().clip(0, 255).astype(np.uint8), rng)


EDITS: dict[str, Callable[[np.ndarray, Rng], np.ndarray]] = {
    "re-encoded": reencode,
    "resized": resize,
    "brightness": brighten,
    "mirrored": mirror,
    "watermarked": watermark,
    "re-cropped": recrop,
    "re-cropped twice as far": lambda image, rng: recrop(image, rng, 0.08),
    "re-cropped, re-encoded": lambda image, rng: reencode(recrop(image, rng), rng),
    "re-cropped, watermarked": lambda image, rng: watermark(recrop(image, rng), rng),
    "augmented": augment,
}


def edited(faces: np.ndarray, edit: str, rng: Rng) -> np.ndarray:
    """A copy of each of the stills."""
    return np.array([EDITS[edit](face[0], rng).reshape(face.shape) for face in faces])


def textures(count: int, rng: Rng) -> np.ndarray:
    """Distinct stills (count, 1, 48, 48, 1) that share a layout, as faces do."""

    def layer(cells: int, source: Rng) -> np.ndarray:
        noise = source.standard_normal((cells, cells), np.float32)
        return cv2.resize(noise, (48, 48), interpolation=cv2.INTER_CUBIC)

    shared = 128 + 30 * layer(8, np.random.default_rng(0))
    faces = np.empty((count, 1, 48, 48, 1), np.uint8)
    for face in faces:
        face[0, ..., 0] = (shared + 30 * layer(6, rng) + 12 * layer(16, rng)).clip(0, 255)
    return faces


def measure(path: Path, count: int, planted: int) -> str:
    """Search the first `count` rows, whose second `planted` are copies of the first."""
    cv2.setNumThreads(1)
    start = time.process_time()
    twins = find_twins(np.load(path, mmap_mode="r")[:count])
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    line = (
        f"{count:>8,} samples {seconds:6.1f} s CPU {megabytes:5.0f} MB {len(twins.first):,} pairs"
    )
    if planted:
        found = np.sum((twins.second - twins.first == planted) & (twins.first < planted))
        line += f", {found:,} of {planted:,} planted"
    return line


def scaling(counts: list[int], crops: Path | None) -> None:
    """Peak memory includes the pages of the mapped file, which the system can drop."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
    ):
        for count in counts:
            path, planted = (crops, 0) if crops else (Path(folder, "faces.npy"), count // 50)
            if planted:
                pool.submit(write_textures, path, count, planted).result()
            print(pool.submit(measure, path, count, planted).result(), flush=True)


def write_textures(path: Path, count: int, planted: int) -> None:
    rng = np.random.default_rng(1)
    faces = textures(count, rng)
    faces[planted : 2 * planted] = edited(faces[:planted], "re-cropped, re-encoded", rng)
    np.save(path, faces)


def recall(crops: Path, copies: int) -> None:
    """Add edited copies of different images to the set; count those grouped with their source."""
    faces, rng = np.load(crops), np.random.default_rng(1)
    copies = min(copies, len(faces) // len(EDITS))
    sources = rng.permutation(len(faces))[: copies * len(EDITS)].reshape(len(EDITS), copies)
    planted = [edited(faces[rows], edit, rng) for edit, rows in zip(EDITS, sources, strict=True)]
    together = np.concatenate([faces, *planted])
    twins = find_twins(together)
    groups = connected_groups(len(together), twins.first, twins.second)
    found = groups[sources] == groups[len(faces) :].reshape(sources.shape)
    for edit, hits in zip(EDITS, found.sum(axis=1), strict=True):
        print(f"{edit:<26}{hits:>4} of {copies}")


def index(counts: list[int], crops: Path | None) -> None:
    """The index against scikit-learn's exact searches, which are timed on some of the queries."""
    from sklearn.neighbors import NearestNeighbors

    faces = np.load(crops) if crops else textures(max(counts), np.random.default_rng(1))
    described = np.vstack([descriptor.describe(thumbnail(face[0])[None]) for face in faces])
    for count in counts:
        codes, rows = descriptor.encode(described[:count].copy()), np.arange(count)
        start = time.process_time()
        found = Index(codes).search(descriptor.both_ways(codes), NEIGHBOURS, rows, rows)[0]
        line = f"{count:>8,} codes: index {time.process_time() - start:.1f} s"

        units = codes / np.linalg.norm(codes, axis=1, keepdims=True).astype(np.float32).clip(1)
        for algorithm, asked in [("kd_tree", 50), ("ball_tree", 50), ("brute", 2000)]:
            search = NearestNeighbors(n_neighbors=2, algorithm=algorithm).fit(units)
            views = descriptor.both_ways(units[:asked]).reshape(2 * asked, -1)
            start = time.process_time()
            distances, nearest = search.kneighbors(views)
            line += f", {algorithm} {(time.process_time() - start) * count / asked:.1f} s"

        # The last search was exact. A row's nearest is itself, or an identical one.
        own, other = nearest[::2].T
        other = np.where(other == rows[:asked], own, other)
        near = 1 - distances[::2, 1] ** 2 / 2 >= MIN_COSINE
        hits = (found[:asked] == other[:, None]).any(axis=1)[near]
        print(f"{line}; the index has {hits.sum()} of {len(hits)} near neighbours", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for run in (scaling, index):
        command = commands.add_parser(run.__name__)
        command.add_argument("counts", type=int, nargs="+")
        command.add_argument("--faces", dest="crops", type=Path, help="default: generated textures")
        command.set_defaults(run=run)
    command = commands.add_parser("recall")
    command.add_argument("crops", type=Path)
    command.add_argument("--copies", type=int, default=200, help="for each kind of edit")
    command.set_defaults(run=recall)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
