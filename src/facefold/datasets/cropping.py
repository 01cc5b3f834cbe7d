"""The faces stage: read a data set, and crop each sample's face into one tensor."""

from collections.abc import Iterator
from os.path import relpath
from pathlib import Path

import numpy as np
import pandas as pd

from facefold import cache
from facefold.datasets import RawData
from facefold.datasets.arrays import write_rows
from facefold.datasets.dataset import IN_MEMORY
from facefold.datasets.originals import ORIGINAL
from facefold.datasets.samples import Sample, sample_reader
from facefold.datasets.store import Dataset
from facefold.duplicates.groups import connected_groups, overlapping_parts
from facefold.errors import UserError
from facefold.faces import Detector, load_detector
from facefold.faces.sheet import contact_sheet
from facefold.files import atomic, file_digest, value_digest, weights_digest, write_json
from facefold.media import MediaError
from facefold.parallel import map_spans
from facefold.progress import SILENT, Progress
from facefold.settings.preparation import Preparation
from facefold.sources import code_digest

_LARGEST_STILL, _LARGEST_CLIP = 256, 128
_SHEET = 100


def cached_faces(raw: RawData, progress: Progress = SILENT) -> Dataset:
    sources = hash_sources(raw, raw.root, progress)
    folder = cache.entry(
        "faces",
        code_digest(__name__),
        sources.to_numpy().tolist(),
        raw.manifest.to_csv(),
        [raw.layout, raw.notes, raw.preparation.model_dump()],
        weights_digest(raw.preparation.detector_weights),
        weights_digest(raw.preparation.identity_model),
    )
    if not folder.exists():
        prepare_faces(raw, sources, raw.preparation, folder, progress)
    return Dataset(folder)


def hash_sources(dataset: RawData, base: Path, progress: Progress = SILENT) -> pd.DataFrame:
    """Each raw file's name within `base`, and its SHA-256."""
    files = dataset.files
    parts = map_spans(
        lambda span: [_digest(path) for path in files[span]],
        len(files),
        64,
        "Hashing",
        progress,
    )
    names = [Path(relpath(path, base)).as_posix() for path in files]
    digests = [digest for part in parts for digest in part]
    if dataset.digest:
        names, digests = [*names, IN_MEMORY], [*digests, dataset.digest]
    return pd.DataFrame({"file": names, "sha256": digests})


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:  # One file must not stop the others; reading it will name the fault.
        return "unreadable"


def prepare_faces(
    dataset: RawData,
    sources: pd.DataFrame,
    preparation: Preparation,
    target: Path,
    progress: Progress = SILENT,
) -> Dataset:
    weights = preparation.detector_weights
    detector = load_detector(preparation.detector, Path(weights) if weights else None, progress)
    rows = np.arange(len(dataset.manifest))
    notes = list(dataset.notes)
    if preparation.limit and preparation.limit < len(rows):
        notes.append(f"A random {preparation.limit:,} of the {len(rows):,} samples are used.")
        rows = np.sort(np.random.default_rng(42).permutation(rows)[: preparation.limit])
    size = preparation.size or natural_size(dataset, rows)
    shape = (
        preparation.frames if dataset.clips else 1,
        size,
        size,
        1 if dataset.grey else 3,
    )
    outcomes: list[tuple[str, str, bool]] = []
    originals: list[np.ndarray] = []
    colour = False

    read = sample_reader(dataset, rows, detector, shape, preparation.align)

    def crop(span: slice) -> list[Sample]:
        return [read(row) for row in rows[span]]

    def chunks() -> Iterator[np.ndarray]:
        nonlocal colour
        # Images held in memory leave nothing to wait for, and threads would only contend.
        step, threads = (1024, 1) if dataset.grey else (4, None)
        for samples in map_spans(crop, len(rows), step, "Finding faces", progress, threads):
            outcomes.extend((sample.digest, sample.status, sample.aligned) for sample in samples)
            originals.append(np.array([sample.original for sample in samples], ORIGINAL))
            crops = np.stack([sample.crops for sample in samples])
            colour = colour or bool((crops != crops[..., :1]).any())
            yield crops

    with atomic(target) as draft:
        draft.mkdir()
        digest = write_rows(draft / "faces.npy", len(rows), chunks())
        if shape[-1] == 3 and not colour:
            _keep_one_channel(draft / "faces.npy")
        manifest = dataset.manifest.iloc[rows].reset_index(drop=True)
        manifest = manifest.join(pd.DataFrame(outcomes, columns=["digest", "status", "aligned"]))
        manifest["group"] = _groups(manifest)
        _refuse_if_empty(manifest, detector)
        manifest.to_parquet(draft / "manifest.parquet")
        sources.to_parquet(draft / "sources.parquet")
        np.save(draft / "originals.npy", np.concatenate(originals))
        _write_sheet(Dataset(draft), draft / "contact-sheet.jpg")
        info = {
            "layout": dataset.layout,
            "clips": dataset.clips,
            "synthetic": dataset.synthetic,
            "restricted": dataset.restricted,
            "preparation": preparation.model_dump(),
            "raw_digest": value_digest(sources.to_numpy().tolist()),
            "faces_digest": value_digest([digest, manifest.to_csv(lineterminator="\n")]),
            "identity_digest": weights_digest(preparation.identity_model),
            "notes": notes,
            "understood": dataset.understood,
        }
        write_json(draft / "info.json", info)
    return Dataset(target)


def natural_size(dataset: RawData, rows: np.ndarray) -> int:
    """The images' usual size, up to a cap beyond which no method here gains."""
    cap = _LARGEST_CLIP if dataset.clips else _LARGEST_STILL
    sides = []
    for row in rows[:: max(1, len(rows) // 16)]:
        try:
            sides.append(min(dataset.frames(row, 1)[0].pixels.shape[:2]))
        except MediaError:
            continue  # It is counted when its turn comes.
    return int(np.clip(np.median(sides or [cap]), 16, cap))


def _keep_one_channel(path: Path) -> None:
    with atomic(path) as draft:
        faces = np.load(path, mmap_mode="r")
        write_rows(
            draft, len(faces), (faces[i : i + 64, ..., :1] for i in range(0, len(faces), 64))
        )
        del faces  # Windows cannot replace a mapped file.


def _groups(manifest: pd.DataFrame) -> np.ndarray:
    """Exact copies share a group, and so do overlapping parts of one recording."""
    rows = manifest.index.to_series()
    copies = rows, rows.groupby(manifest["digest"]).transform("first")
    first, second = np.hstack([copies, overlapping_parts(manifest)])
    return connected_groups(len(manifest), first, second)


def _refuse_if_empty(manifest: pd.DataFrame, detector: Detector) -> None:
    status = manifest["status"]
    if (status == "ok").any():
        return
    if (status == "no face").any():
        raise UserError(
            f"{detector.name} found no face in any sample; if they are face crops already, "
            "pass --cropped, or set `detector: none` in params.yaml."
        )
    raise UserError(f"No sample can be read; the first is {status.iloc[0]}")


def _write_sheet(store: Dataset, path: Path) -> None:
    """Samples without a face come first, then a random choice of the others."""
    shuffled = store.manifest.sample(frac=1, random_state=0)
    found = shuffled["status"] == "ok"
    shown = pd.concat([shuffled[~found][: _SHEET // 3], shuffled[found]])[:_SHEET]
    names = shown["label"].where(found, shown["status"].str.split(":").str[0].str.upper())
    crops = store.faces[shown.index, store.faces.shape[1] // 2]
    images = [crop[..., 0] if crop.shape[-1] == 1 else crop for crop in crops]
    contact_sheet(images, list(shown["id"] + " " + names)).save(path, quality=88)
