"""The stages that precede training, for commands that run without DVC: each result is kept in a
folder named by a hash of its inputs and its code."""

from pathlib import Path

from facefold.auditing.findings import cached_audit
from facefold.cache import cache_folder
from facefold.datasets import RawData
from facefold.datasets import tensors as features
from facefold.datasets.cropping import cached_faces
from facefold.datasets.store import Dataset
from facefold.evaluation.materials import Prepared
from facefold.files import value_digest, weights_digest
from facefold.progress import Progress
from facefold.settings.paths import portable
from facefold.settings.recipe import Extraction
from facefold.sources import code_digest


def prepared(
    opened: RawData, extraction: Extraction, progress: Progress, like: Dataset | None = None
) -> Prepared:
    store = cached_faces(opened, progress)
    audit = cached_audit(store, progress)
    values = cached_features(store, extraction, progress, like)
    places = portable(opened.root), portable(opened.path)
    return Prepared(opened.name, *places, store, audit, values, opened.archive)


def cached_features(
    store: Dataset, extraction: Extraction, progress: Progress, like: Dataset | None = None
) -> Path:
    inputs = [store.info["faces_digest"], extraction.model_dump(), like and like.faces.shape[1:]]
    folder = _folder("features", features.__name__, inputs, weights_digest(extraction.weights))
    if not folder.exists():
        features.extract_features(store, extraction, folder, progress, like=like)
    return folder


def _folder(stage: str, module: str, *inputs: object) -> Path:
    return cache_folder() / stage / value_digest([code_digest(module), *inputs])[:24]
