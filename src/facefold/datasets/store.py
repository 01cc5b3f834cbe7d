"""A data set: a manifest with one row a sample, and the samples' face crops."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from facefold import cache
from facefold.devices import computing_on, device_choice
from facefold.errors import UserError
from facefold.features.pixels import preprocess
from facefold.files import atomic, read_json
from facefold.progress import SILENT, Progress
from facefold.sources import code_digest

if TYPE_CHECKING:
    from facefold.datasets.tensors import Tensors
    from facefold.protocols.protocol import Fold
    from facefold.settings.recipe import Extraction

THUMBNAIL = 64


@dataclass(frozen=True)
class Dataset:
    """What `facefold.load` gives. `manifest`, `faces` and `features` agree row for row."""

    folder: Path = field(repr=False)
    name: str = ""
    raw: str = field(default="", repr=False)  # The folder that its sources' paths start from.
    path: str = ""  # What was read: that folder, or a table in it. Empty for data from Python.
    archive: dict[str, str] | None = field(default=None, repr=False)  # Its `file` and `sha256`.
    audit: Path | None = field(default=None, repr=False)  # Its audit, where DVC has made one.

    def __len__(self) -> int:
        return len(self.faces)

    @cached_property
    def manifest(self) -> pd.DataFrame:
        """One row a sample: `id`, `source`, `label`, `status` and, if known, `subject` and `split`.

        Further columns of a label table are kept. A sample whose `status` is not `ok` has no face.
        """
        return self._stored.copy()

    @cached_property
    def _stored(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "manifest.parquet")

    @cached_property
    def faces(self) -> np.ndarray:
        """The crops, uint8 (N, T, S, S, C), mapped from disk. T is 1 for stills, C 1 for grey."""
        return np.load(self.folder / "faces.npy", mmap_mode="r")

    @cached_property
    def originals(self) -> np.ndarray:
        """`width`, `height`, `bytes`, `sharpness` and `border` of each uncropped image."""
        return np.load(self.folder / "originals.npy", mmap_mode="r")

    def features(
        self, descriptor: str, *, device: str | None = None, **settings: Any
    ) -> np.ndarray:
        """A descriptor of every sample, as float32 (N, D).

        Args:
            descriptor: `hog`, `lbp`, `pixels`, `swift`, or the name of a timm model.
            device: Where a network computes them, as in `evaluate`.
            settings: Those of a recipe's `input`, with the same defaults.

        >>> facefold.load("faces").features("hog", size=48, equalise=True).shape
        (112, 900)
        """
        from facefold.features.extract import has_network, idle_inputs
        from facefold.settings.recipe import Extraction, Input

        if idle := settings.keys() & {"probes", *idle_inputs(descriptor, self.clips)}:
            raise UserError(f"{min(idle)} has no effect on {descriptor} of this data; remove it.")
        chosen = Input.parse({**settings, "descriptor": descriptor, "probes": 0}, "features")
        extraction = Extraction(**chosen.model_dump())
        if device and device_choice(device).insists_on_gpu and not has_network(extraction):
            raise UserError(f"device has no effect on {descriptor}; remove it.")
        with computing_on(device):
            return self.tensors(extraction).values

    def folds(self, protocol: Any, count: int = 5) -> list["Fold"]:
        """The folds that `evaluate` uses.

        Args:
            protocol: A protocol's name, or a scikit-learn splitter.
            count: The number of folds, for the k-fold protocols.

        >>> data = facefold.load("faces")
        >>> fold = data.folds("loso")[0]
        >>> set(data.manifest["subject"].iloc[fold.test])
        {'P01'}
        """
        from facefold.datasets.identities import clusters
        from facefold.duplicates.groups import with_twins
        from facefold.protocols.protocol import CLUSTER
        from facefold.protocols.registry import (
            CLUSTER_KFOLD,
            CROSS_DATASET,
            check_protocols,
            make_folds,
        )

        check_protocols([protocol], count)
        if protocol == CROSS_DATASET:
            raise UserError(f"{protocol} divides no set: it trains on one, and tests another.")
        manifest = with_twins(self.stored_manifest(), self.twins())
        if protocol == CLUSTER_KFOLD:
            manifest[CLUSTER] = clusters([self], SILENT).numbers
        return make_folds(protocol, manifest, count)

    @property
    def clips(self) -> bool:
        return self.info["clips"]

    @cached_property
    def info(self) -> dict[str, Any]:
        return read_json(self.folder / "info.json")

    @cached_property
    def sources(self) -> pd.DataFrame:
        """The raw files, each with its SHA-256."""
        return pd.read_parquet(self.folder / "sources.parquet")

    def stored_manifest(self) -> pd.DataFrame:
        """The manifest, unless the caller has edited it: no hash would show that."""
        stored = self._stored.copy()
        # Other columns may be added, as for a table of predictions.
        added = {"subject", "split"}.intersection(self.manifest).difference(stored)
        if added or not stored.equals(self.manifest.reindex(columns=stored.columns)):
            raise UserError(
                f"The manifest of {self.name} was edited after it was loaded; edit a copy, and "
                "give facefold.load that table, or the faces with their labels."
            )
        return stored

    def twins(self, progress: Progress = SILENT) -> pd.DataFrame:
        """Pairs of near-duplicates, as the rows `first` and `second`."""
        code = code_digest("facefold.duplicates")
        folder = self.audit or cache.entry("twins", code, self.info["faces_digest"])
        return _stored_twins([self], folder, progress)

    def twins_with(self, other: "Dataset", progress: Progress = SILENT) -> pd.DataFrame:
        """Pairs across two sets: `first` is a row of this one, and `second` of the other."""
        digests = self.info["faces_digest"], other.info["faces_digest"]
        folder = cache.entry("twins", code_digest("facefold.duplicates"), digests)
        return _stored_twins([self, other], folder, progress)

    def tensors(
        self,
        extraction: "Extraction",
        shape: tuple[int, ...] | None = None,
        progress: Progress = SILENT,
    ) -> "Tensors":
        """`shape` is the (T, S, S, C) of the faces that the model trains on, if not these."""
        from facefold.datasets.tensors import extract

        shape, digest = shape or self.faces.shape[1:], self.info["faces_digest"]
        return extract(self.faces, self.stored_manifest(), digest, extraction, shape, progress)

    def thumbnails(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """uint8 (n, 64, 64, 3), of each clip's middle frame."""
        middle = self.faces.shape[1] // 2
        small = [preprocess(self.faces[row, middle], THUMBNAIL, False, False) for row in rows]
        return np.array(small, np.uint8).reshape(-1, THUMBNAIL, THUMBNAIL, 3)


def _stored_twins(sets: Sequence[Dataset], folder: Path, progress: Progress) -> pd.DataFrame:
    """Within one set or between two, searched for only if `folder` does not hold them yet."""
    from facefold.duplicates import find_twins, named_pairs

    if not folder.exists():
        with atomic(folder) as draft:
            draft.mkdir()
            hints = named_pairs(*(data.manifest for data in sets))
            twins = find_twins(*(data.faces for data in sets), hints=hints, progress=progress)
            pd.DataFrame(twins._asdict()).to_parquet(draft / "twins.parquet")
    return pd.read_parquet(folder / "twins.parquet")
