"""From files, a table or arrays to a data set of face crops."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from facefold.datasets.cropping import cached_faces
from facefold.datasets.dataset import RawData
from facefold.datasets.memory import raw_from_arrays, raw_from_frame
from facefold.datasets.opening import open_raw
from facefold.datasets.store import Dataset
from facefold.errors import UserError
from facefold.identity.embedding import check_model
from facefold.progress import SILENT, Progress
from facefold.settings.paths import AUDIT, FACES, RAW, portable
from facefold.settings.preparation import Preparation


def load(
    source: Any,
    labels: Any = None,
    subjects: Any = None,
    *,
    columns: Mapping[str, Sequence[Any]] | None = None,
    name: str | None = None,
    cropped: bool = False,
    preparation: Mapping[str, Any] | None = None,
    progress: Progress = SILENT,
    **settings: Any,
) -> Dataset:
    """Read a data set, and crop its faces. The crops are cached, so a second call is quick.

    Args:
        source: A folder, an archive or a table; a DataFrame with the columns `path` and `label`;
            or uint8 face crops of shape (N, H, W), (N, H, W, C) or, for clips, (N, T, H, W, C).
        labels: With arrays, the N labels. With files, names for their numeric codes.
        subjects: With arrays, the N subjects.
        columns: With arrays, further columns of N values each, such as `split`.
        name: What reports call the data set. By default, the name of its folder.
        cropped: Whether the files hold face crops already, so that no detector runs.
        preparation: The `settings`, as a dictionary.
        settings: Keys of a data set in `params.yaml`, such as `detector`, `pattern` and `where`.

    >>> data = facefold.load("faces", where={"label": ["happy", "sad"]})
    >>> data.faces.shape
    (32, 1, 96, 96, 3)
    """
    chosen = {**(preparation or {}), **settings}
    if is_named(source):
        if subjects is not None or columns:
            raise UserError("`subjects` and `columns` go with arrays; put them in the table.")
        chosen |= {} if labels is None else {"labels": labels}  # Here, the names of the codes.
        raw = open_source(source, Preparation.parse(chosen, ""), cropped, progress)
    elif labels is None:
        raise UserError("Give a path, a DataFrame of paths, or images with their labels.")
    else:
        parsed = Preparation.parse(chosen, "")
        raw = raw_from_arrays(source, labels, subjects, columns, parsed, progress)
    return crop(replace(raw, name=name or raw.name), progress)


def is_named(source: Any) -> bool:
    """Whether it names files, as a path or a table of paths does."""
    return isinstance(source, str | PathLike | pd.DataFrame)


def open_source(
    source: Any, preparation: Preparation, cropped: bool, progress: Progress, **options: Any
) -> RawData:
    if not is_named(source):
        raise UserError("Give a path, a DataFrame of paths, or what `facefold.load` returned.")
    if isinstance(source, pd.DataFrame):
        return raw_from_frame(source, preparation, cropped, progress, **options)
    return open_raw(Path(source), preparation, cropped, progress, **options)


def crop(data: RawData | Dataset, progress: Progress) -> Dataset:
    if isinstance(data, Dataset):
        return data
    check_model(data.preparation.identity_model)
    path = "" if data.digest else portable(data.path)
    folder = cached_faces(data, progress).folder
    return Dataset(folder, data.name, portable(data.root), path, data.archive)


def stored(name: str) -> Dataset:
    """A workspace's data set, as DVC's stages left it."""
    raw, audit = (RAW / name).as_posix(), AUDIT / name
    return Dataset(FACES / name, name, raw, raw, audit=audit if audit.exists() else None)
