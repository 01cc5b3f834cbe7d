"""From a path to raw data, with the settings under which its faces are to be cropped."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from facefold.cache import cache_folder
from facefold.datasets.archives import is_archive, unpack
from facefold.datasets.dataset import RawData, class_counts
from facefold.datasets.detection import with_detector
from facefold.datasets.filtering import filter_samples
from facefold.datasets.layouts import read_dataset
from facefold.datasets.roles import expressiveness
from facefold.errors import UserError
from facefold.files import file_digest
from facefold.progress import SILENT, Progress
from facefold.settings.paths import portable
from facefold.settings.preparation import Preparation


def open_raw(
    path: Path,
    preparation: Preparation,
    cropped: bool = False,
    progress: Progress = SILENT,
    *,
    optional_labels: bool = False,
    default_detector: str | None = None,
    strict: bool = True,
) -> RawData:
    """Read a data set or its archive, and say what was understood.

    `preparation.labels` is refused on a set without codes, unless it serves something else too:
    `optional_labels`. `with_detector` explains `default_detector` and `strict`.
    """
    raw = _open(path, preparation)
    return prepared(raw, cropped, progress, optional_labels, default_detector, strict)


def open_other(
    path: Path,
    preparation: Preparation,
    cropped: bool = False,
    progress: Progress = SILENT,
    *,
    strict: bool = True,
) -> RawData:
    """Read a second set, given the first set's `preparation`.

    Its pattern is used if it fits this set too, and else the set's own layout.
    """
    own = preparation.for_another_set()
    raw = None
    if preparation.pattern is not None:
        with suppress(UserError):
            shared = own.model_copy(update={"pattern": preparation.pattern})
            raw = _open(path, shared, doubt_pattern=True)
    if raw is None or len(raw.unused) > len(raw.files):
        raw = _open_unaided(path, own)
    else:
        with suppress(UserError):
            raw = _better(raw, _open(path, own))
    return prepared(raw, cropped, progress, optional_labels=True, strict=strict)


def _open_unaided(path: Path, preparation: Preparation) -> RawData:
    try:
        return _open(path, preparation)
    except UserError as error:
        if "--pattern" not in str(error) and "--layout" not in str(error):
            raise
        limit = "This is the second set: a --pattern must fit both, and --layout is for the first."
        raise UserError(f"{error}\n{limit}") from None


def _better(patterned: RawData, recognised: RawData) -> RawData:
    """A pattern may match paths by chance, so it must not tell less than the set's own layout."""
    matched, own = (set(raw.manifest["label"]) for raw in (patterned, recognised))
    if recognised.layout != "folders":  # A table or published names: only subjects can be added.
        adds = "subject" in patterned.manifest and "subject" not in recognised.manifest
        agrees = class_counts(patterned.manifest) == class_counts(recognised.manifest)
        return patterned if adds and agrees else recognised
    if matched == own:
        return recognised if len(recognised.unused) < len(patterned.unused) else patterned
    return recognised if expressiveness(own) > expressiveness(matched) else patterned


def prepared(
    raw: RawData,
    cropped: bool,
    progress: Progress,
    optional_labels: bool,
    default_detector: str | None = None,
    strict: bool = True,
) -> RawData:
    """The last step for every data set, from files or from Python."""
    raw = filter_samples(raw, optional_labels)
    progress.notice(raw.describe())
    return with_detector(raw, cropped, default_detector, strict, progress)


def _open(path: Path, preparation: Preparation, doubt_pattern: bool = False) -> RawData:
    name, archive = dataset_name(path), None
    if is_archive(path) and path.exists():
        archive = {"file": portable(path), "sha256": file_digest(path)}
        unpacked = cache_folder() / "archives" / archive["sha256"][:24]
        if not unpacked.exists():
            unpack(path, unpacked)
        path = unpacked
    raw = read_dataset(
        path,
        pattern=preparation.pattern,
        layout=preparation.layout,
        images=Path(preparation.images) if preparation.images else None,
        cache=cache_folder(),
        doubt_pattern=doubt_pattern,
    )
    return replace(raw, name=name, path=path, preparation=preparation, archive=archive)


def dataset_name(path: Path) -> str:
    path = path.resolve()
    name = path.name.split(".")[0] if path.is_file() else path.name
    return path.parent.name if path.is_file() and name.lower() in ("labels", "manifest") else name
