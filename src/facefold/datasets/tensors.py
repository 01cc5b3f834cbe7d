"""A data set's features: each input is computed once for all methods, folds and trials."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold import cache
from facefold.datasets.arrays import write_rows
from facefold.devices import device_choice
from facefold.features.extract import Extractor, has_network, library_versions
from facefold.features.stress import CONDITIONS, stressed
from facefold.files import atomic, read_json, value_digest, weights_digest, write_json
from facefold.parallel import map_spans
from facefold.progress import Progress
from facefold.protocols.splitting import official_split
from facefold.settings.recipe import Extraction
from facefold.sources import code_digest
from facefold.spinning import spinning_only_when_idle


@dataclass(frozen=True)
class Tensors:
    """One row of `values` a sample, and the same of its `probes` under each stress condition."""

    folder: Path

    @cached_property
    def info(self) -> dict[str, Any]:
        return read_json(self.folder / "info.json")

    @cached_property
    def values(self) -> np.ndarray:
        return np.load(self.folder / "values.npy", mmap_mode="r")

    @property
    def probes(self) -> np.ndarray:
        """Sorted rows of `values`."""
        return np.array(self.info["probes"], int)

    @cached_property
    def stress(self) -> dict[str, np.ndarray]:
        return {
            condition: np.load(self.folder / f"stress-{number}.npy", mmap_mode="r")
            for number, condition in enumerate(self.info["conditions"])
        }


def extract(
    faces: np.ndarray,
    manifest: pd.DataFrame,
    faces_digest: str,
    extraction: Extraction,
    shape: tuple[int, ...],
    progress: Progress,
) -> Tensors:
    """`shape` is the (T, S, S, C) of the faces that the model trains on."""
    folder = cache.entry(
        "features",
        code_digest(__name__, without=("facefold.settings",)),
        faces_digest,
        extraction.model_dump(),
        shape,
        weights_digest(extraction.weights),
        library_versions(extraction),
        device_choice().kind if has_network(extraction) else None,  # A GPU rounds otherwise.
    )
    if folder.exists():
        return Tensors(folder)
    extractor = Extractor(extraction, shape)
    # Small steps keep a descriptor's arrays in the cache; a network brings its own threads.
    step, threads = max(1, 2**17 // (extractor.frames * extractor.side**2)), None
    if extractor.network:
        step, threads = max(1, 64 // extractor.frames), 1

    def chunks(rows: np.ndarray, condition: str | None) -> Iterator[np.ndarray]:
        def compute(span: slice) -> np.ndarray:
            chosen = faces[rows[span]]
            return extractor(stressed(chosen, condition) if condition else chosen)

        task = f"Extracting {extraction.kind}" + (f" ({condition})" if condition else "")
        return map_spans(compute, len(rows), step, task, progress, threads)

    probes = _probes(manifest, extraction.probes)
    conditions = list(CONDITIONS) if len(probes) else []
    with atomic(folder) as draft, spinning_only_when_idle():
        draft.mkdir()
        started = time.perf_counter()
        every = np.arange(len(faces))
        digests = [write_rows(draft / "values.npy", len(faces), chunks(every, None))]
        seconds = time.perf_counter() - started
        for number, condition in enumerate(conditions):
            path = draft / f"stress-{number}.npy"
            digests.append(write_rows(path, len(probes), chunks(probes, condition)))
        info = {
            "extraction": extraction.model_dump(),
            "digest": value_digest(digests),
            "seconds": seconds,
            "conditions": conditions,
            "probes": probes.tolist(),
        }
        write_json(draft / "info.json", info)
    return Tensors(folder)


def concatenate(parts: Sequence[Tensors]) -> Tensors:
    """The rows of several data sets, one after the other."""
    if len(parts) == 1:
        return parts[0]
    digest = value_digest([part.info["digest"] for part in parts])
    folder = cache.entry("features", digest)
    if folder.exists():
        return Tensors(folder)
    offsets = np.cumsum([0, *(len(part.values) for part in parts)])
    probes = np.concatenate([part.probes + offsets[n] for n, part in enumerate(parts)])
    conditions = list(CONDITIONS) if len(probes) else []
    with atomic(folder) as draft:
        draft.mkdir()
        _write_joined(draft / "values.npy", [part.values for part in parts])
        for number, condition in enumerate(conditions):
            arrays = [part.stress[condition] for part in parts if part.stress]
            _write_joined(draft / f"stress-{number}.npy", arrays)
        info = {"digest": digest, "conditions": conditions, "probes": probes.tolist()}
        write_json(draft / "info.json", info)
    return Tensors(folder)


def _write_joined(path: Path, arrays: Sequence[np.ndarray]) -> None:
    chunks = (array[start : start + 256] for array in arrays for start in range(0, len(array), 256))
    write_rows(path, sum(map(len, arrays)), chunks)


def _probes(manifest: pd.DataFrame, count: int) -> np.ndarray:
    """The samples to stress, drawn from the official test set where there is one."""
    usable = manifest[manifest["status"] == "ok"]
    tested = official_split(usable)[2]
    rows = usable.index[tested] if len(tested) else usable.index
    return np.sort(np.random.default_rng(0).permutation(rows.to_numpy())[:count])
