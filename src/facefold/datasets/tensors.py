"""The features stage: each input is computed once for all methods, folds and trials."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facefold.datasets.store import Dataset, write_rows
from facefold.features.extract import Extractor
from facefold.features.stress import CONDITIONS, stressed
from facefold.files import atomic, value_digest, write_json
from facefold.parallel import map_spans
from facefold.progress import SILENT, Progress
from facefold.settings.recipe import Extraction


def extraction_name(extraction: Extraction) -> str:
    return f"{extraction.kind}-{value_digest(extraction.model_dump())[:8]}"


def extract_features(
    store: Dataset,
    extraction: Extraction,
    target: Path,
    progress: Progress = SILENT,
    *,
    like: Dataset | None = None,
) -> None:
    """`like` is the training set, where `store` is another set that is only tested on."""
    faces = store.faces
    extractor = Extractor(extraction, (like or store).faces.shape[1:])
    # Small steps keep a descriptor's arrays in the cache; a network brings its own threads.
    step = max(1, 2**17 // (extractor.frames * extractor.side**2))
    threads = None
    if extraction.runs_a_network:
        step, threads = max(1, 64 // extractor.frames), 1

    def chunks(rows: np.ndarray, condition: str | None) -> Iterator[np.ndarray]:
        def extract(span: slice) -> np.ndarray:
            chosen = faces[rows[span]]
            return extractor(stressed(chosen, condition) if condition else chosen)

        task = f"Extracting {extraction.kind}" + (f" ({condition})" if condition else "")
        return map_spans(extract, len(rows), step, task, progress, threads)

    probes = _probes(store, extraction.probes, official=like is None)
    conditions = list(CONDITIONS) if len(probes) else []
    with atomic(target) as draft:
        draft.mkdir()
        started = time.perf_counter()
        digests = [
            write_rows(draft / "values.npy", len(faces), chunks(np.arange(len(faces)), None))
        ]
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


def _probes(store: Dataset, count: int, official: bool) -> np.ndarray:
    """The samples to stress, drawn from the official test set where there is one."""
    manifest = store.manifest[store.manifest["status"] == "ok"]
    if official and "split" in manifest:
        tested = "test" if (manifest["split"] == "test").any() else "validation"
        manifest = manifest[manifest["split"] == tested]
    return np.sort(np.random.default_rng(0).permutation(manifest.index.to_numpy())[:count])
