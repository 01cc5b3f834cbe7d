"""The stages that precede training, for commands that run without DVC: each result is kept in a
folder named by a hash of its inputs and its code."""

import os
from dataclasses import dataclass
from pathlib import Path

from facefold.datasets import Dataset
from facefold.datasets.archives import is_archive, unpack
from facefold.files import file_digest, value_digest
from facefold.progress import Progress
from facefold.settings.params import Preparation
from facefold.settings.recipe import Extraction
from facefold.sources import code_digest
from facefold.workflow import faces, features, findings
from facefold.workflow.materials import Prepared
from facefold.workflow.provenance import weights_digest
from facefold.workflow.stores import AuditStore, FaceStore
from facefold.workflow.workspace import portable


def cache_folder() -> Path:
    """Everything in it can be computed again."""
    folder = Path(
        os.environ.get("FACEFOLD_CACHE") or Path(os.environ.get("DVC_ROOT", ""), ".facefold")
    )
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder.absolute()


@dataclass(frozen=True)
class Opened:
    name: str
    path: Path
    dataset: Dataset
    preparation: Preparation
    archive: dict[str, str] | None  # The `file` that it was unpacked from, and its `sha256`.


def open_path(path: Path, preparation: Preparation, cropped: bool = False) -> Opened:
    """Read a data set or its archive. Face crops skip detection, unless a detector is named."""
    name, archive = dataset_name(path), None
    if is_archive(path) and path.exists():
        archive = {"file": portable(path), "sha256": file_digest(path)}
        unpacked = cache_folder() / "archives" / archive["sha256"][:24]
        if not unpacked.exists():
            unpack(path, unpacked)
        path = unpacked
    dataset = faces.open_dataset(path, preparation, cache_folder())
    named = "detector" in preparation.model_fields_set
    if cropped or (not named and dataset.cropped):
        preparation = preparation.model_copy(update={"detector": "none", "detector_weights": None})
    return Opened(name, path, dataset, preparation, archive)


def dataset_name(path: Path) -> str:
    path = path.resolve()
    name = path.name.split(".")[0] if path.is_file() else path.name
    return path.parent.name if path.is_file() and name.lower() in ("labels", "manifest") else name


def prepared(
    opened: Opened, extraction: Extraction, progress: Progress, like: FaceStore | None = None
) -> Prepared:
    store = cached_faces(opened, progress)
    audit = cached_audit(store, progress)
    values = cached_features(store, extraction, progress, like)
    places = portable(opened.dataset.root), portable(opened.path)
    return Prepared(opened.name, *places, store, audit, values, opened.archive)


def cached_faces(opened: Opened, progress: Progress) -> FaceStore:
    dataset, preparation = opened.dataset, opened.preparation
    sources = faces.hash_sources(dataset, dataset.root, progress)
    inputs = [sources.to_numpy().tolist(), preparation.model_dump(), dataset.layout, dataset.notes]
    folder = _folder("faces", faces.__name__, inputs, weights_digest(preparation.detector_weights))
    if not folder.exists():
        faces.prepare_faces(dataset, sources, preparation, folder, progress)
    return FaceStore(folder)


def cached_audit(store: FaceStore, progress: Progress) -> AuditStore:
    folder = _folder("audit", findings.__name__, store.info)
    if not folder.exists():
        findings.audit_faces(store, folder, progress)
    return AuditStore(folder)


def cached_features(
    store: FaceStore, extraction: Extraction, progress: Progress, like: FaceStore | None = None
) -> Path:
    inputs = [store.info["faces_digest"], extraction.model_dump(), like and like.faces.shape[1:]]
    folder = _folder("features", features.__name__, inputs, weights_digest(extraction.weights))
    if not folder.exists():
        features.extract_features(store, extraction, folder, progress, like=like)
    return folder


def _folder(stage: str, module: str, *inputs: object) -> Path:
    return cache_folder() / stage / value_digest([code_digest(module), *inputs])[:24]
