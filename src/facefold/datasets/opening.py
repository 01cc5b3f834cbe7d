"""From a path to raw data, with the settings under which its faces are to be cropped."""

from dataclasses import replace
from pathlib import Path

from facefold.cache import cache_folder
from facefold.datasets.archives import is_archive, unpack
from facefold.datasets.dataset import RawData
from facefold.datasets.layouts import read_dataset
from facefold.files import file_digest
from facefold.progress import SILENT, Progress
from facefold.settings.paths import portable
from facefold.settings.preparation import Preparation


def open_raw(
    path: Path, preparation: Preparation, cropped: bool = False, progress: Progress = SILENT
) -> RawData:
    """Read a data set or its archive, and say what was understood.

    Face crops skip detection, unless a detector is named.
    """
    raw = _open(path, preparation, cropped)
    progress.notice(raw.describe())
    return raw


def open_other(
    path: Path, preparation: Preparation, cropped: bool = False, progress: Progress = SILENT
) -> RawData:
    """Read a second set, given the first set's `preparation`."""
    return open_raw(path, preparation.for_another_set(), cropped, progress)


def _open(path: Path, preparation: Preparation, cropped: bool) -> RawData:
    name, archive = dataset_name(path), None
    if is_archive(path) and path.exists():
        archive = {"file": portable(path), "sha256": file_digest(path)}
        unpacked = cache_folder() / "archives" / archive["sha256"][:24]
        if not unpacked.exists():
            unpack(path, unpacked)
        path = unpacked
    raw = read_dataset(
        path, pattern=preparation.pattern, layout=preparation.layout, cache=cache_folder()
    )
    named = "detector" in preparation.model_fields_set
    if cropped or (not named and raw.cropped):
        preparation = preparation.model_copy(update={"detector": "none", "detector_weights": None})
    return replace(raw, name=name, path=path, preparation=preparation, archive=archive)


def dataset_name(path: Path) -> str:
    path = path.resolve()
    name = path.name.split(".")[0] if path.is_file() else path.name
    return path.parent.name if path.is_file() and name.lower() in ("labels", "manifest") else name
