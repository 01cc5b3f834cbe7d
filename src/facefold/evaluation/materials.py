"""From the stores on disk to an experiment's material."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.datasets.joining import join_sets
from facefold.datasets.store import AuditStore, Dataset
from facefold.datasets.tensors import extraction_name
from facefold.duplicates.groups import connected_groups
from facefold.errors import UserError, suggest
from facefold.evaluation.material import Material, Tensors
from facefold.files import read_json, value_digest
from facefold.models.subset import Features
from facefold.progress import Progress
from facefold.settings.params import Experiment
from facefold.settings.paths import AUDIT, FACES, FEATURES, RAW
from facefold.settings.recipe import Extraction


@dataclass(frozen=True)
class Prepared:
    """A data set after the faces, audit and features stages."""

    name: str
    raw: str  # The folder that the paths of its sources start from.
    path: str  # What was read: that folder, or a table in it.
    faces: Dataset
    audit: AuditStore
    features: Path
    archive: dict[str, str] | None = None

    @property
    def features_info(self) -> dict[str, Any]:
        return read_json(self.features / "info.json")

    def tensors(self) -> Tensors:
        def load(name: str) -> Features:
            return Features(np.load(self.features / f"{name}.npy", mmap_mode="r"))

        info = self.features_info
        stress = {name: load(f"stress-{n}") for n, name in enumerate(info["conditions"])}
        return Tensors(load("values"), np.array(info["probes"], int), stress)

    def describe(self) -> dict[str, Any]:
        features = self.features_info
        return {
            "name": self.name,
            "raw": self.raw,
            "path": self.path,
            "archive": self.archive,
            **{key: value for key, value in self.faces.info.items() if key != "notes"},
            "features_digest": features["digest"],
            "extract_seconds": features["seconds"],
        }


def in_workspace(dataset: str, features: Path) -> Prepared:
    """A data set as DVC's stages left it."""
    raw = (RAW / dataset).as_posix()
    return Prepared(
        dataset, raw, raw, Dataset(FACES / dataset), AuditStore(AUDIT / dataset), features
    )


def features_folder(experiment: Experiment, extraction: Extraction) -> Path:
    return FEATURES / experiment.features / extraction_name(extraction)


def load_material(
    train: Prepared, test: Prepared | None, classes: list[str] | None, code: str, progress: Progress
) -> tuple[Material, pd.DataFrame]:
    """The material, and its twins as row numbers of its manifest."""
    manifest, twins = train.faces.manifest, train.audit.twins
    places = np.arange(len(manifest))
    labels = set(manifest["label"])
    if test:
        manifest, between = join_sets(train.faces, test.faces, progress)
        twins = pd.concat([twins, between], ignore_index=True)
        places = np.concatenate([places, np.arange(len(test.faces.manifest))])
        labels &= set(test.faces.manifest["label"])
    for name in classes or ():
        if name not in labels:
            raise UserError(f"classes: the data has no '{name}'; {suggest(name, labels)}")
    if len(labels) < 2:
        where = f"{train.name} and {test.name} share" if test else f"{train.name} has"
        raise UserError(f"{where} fewer than two classes ({', '.join(labels) or 'none'}).")

    first = np.concatenate([manifest.index, twins["first"]])
    second = np.concatenate([manifest["group"], twins["second"]])
    manifest = manifest.assign(group=connected_groups(len(manifest), first, second))
    kept = manifest["label"].isin(classes or labels).to_numpy()
    twins = _renumber(twins, manifest, kept)
    manifest = manifest[kept].reset_index(drop=True)

    contents = [
        (data.faces.info["faces_digest"], data.features_info["digest"])
        for data in filter(None, (train, test))
    ]
    digest = value_digest([contents, manifest["group"].tolist(), classes, code])
    tensors = train.tensors()
    tested = test.tensors() if test else tensors
    return Material(manifest, places[kept], tensors, tested, digest), twins


def _renumber(twins: pd.DataFrame, manifest: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    """Twins among the kept rows. A dropped row hands its twins to a kept exact copy."""
    digests = manifest["digest"][kept].reset_index(drop=True).drop_duplicates()
    heirs = manifest["digest"].map(pd.Series(digests.index, digests)).to_numpy()
    ends = {end: heirs[twins[end].to_numpy(int)] for end in ("first", "second")}
    twins = twins.assign(**ends).dropna().astype({"first": int, "second": int})
    return twins[twins["first"] != twins["second"]].reset_index(drop=True)
