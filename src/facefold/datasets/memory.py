"""Data sets that come from Python: a DataFrame of paths, or arrays of pixels."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from facefold.datasets import table
from facefold.datasets.assembling import make_dataset
from facefold.datasets.columns import LABEL, named_columns, tidy
from facefold.datasets.dataset import IN_MEMORY, RawData, Samples
from facefold.datasets.opening import prepared
from facefold.datasets.tables import read_numbered
from facefold.datasets.tree import Tree
from facefold.errors import UserError
from facefold.files import value_digest
from facefold.media import to_pixels
from facefold.progress import SILENT, Progress
from facefold.settings.preparation import Preparation

_DEFAULTS = Preparation()
_CHANNELS = (1, 3, 4)


def raw_from_frame(
    frame: pd.DataFrame,
    preparation: Preparation = _DEFAULTS,
    cropped: bool = False,
    progress: Progress = SILENT,
    *,
    optional_labels: bool = False,
    **detection: Any,
) -> RawData:
    """A DataFrame that is laid out as a label table. Its paths start in the working directory."""
    _refuse_settings(preparation, "a DataFrame", "layout", "pattern")
    tree = Tree(Path(preparation.images or "").absolute(), [], chosen=IN_MEMORY)
    raw = make_dataset("table", tree, table.read_frame(frame, tree))
    raw = replace(raw, name="dataframe", path=tree.root, preparation=preparation)
    return prepared(
        replace(raw, digest=_digest(raw)), cropped, progress, optional_labels, **detection
    )


def raw_from_arrays(
    images: Any,
    labels: Any,
    subjects: Any = None,
    columns: Mapping[str, Any] | None = None,
    preparation: Preparation = _DEFAULTS,
    progress: Progress = SILENT,
    *,
    optional_labels: bool = False,
) -> RawData:
    """Face crops, or whole images if `preparation` names a detector.

    `images` is uint8 (N, H, W), (N, H, W, C) or (N, T, H, W, C), in RGB order, or a list of such
    samples or of PIL images. `labels`, `subjects` and each of `columns` hold a value a sample.
    """
    _refuse_settings(preparation, "arrays", "layout", "pattern", "images")
    pixels = _samples(images)
    given = {**(columns or {}), "label": labels}
    if subjects is not None:
        given["subject"] = subjects
    frame = pd.DataFrame({name: _column(name, given[name], len(pixels)) for name in given})
    notes: list[str] = []
    rows = named_columns(read_numbered(frame, [LABEL]), "`columns`", notes)
    rows = rows.reindex(frame.index, fill_value="")  # A row without any value is a fault here.
    rows, tidied = tidy(rows.set_axis([f"Sample {number}" for number in rows.index]))
    rows = rows.assign(id=[f"{row:05d}" for row in range(len(rows))], source=IN_MEMORY)
    samples = Samples(rows, notes=notes + tidied, cropped=True, pixels=pixels)
    raw = make_dataset("arrays", Tree(Path.cwd(), [], chosen=IN_MEMORY), samples)
    clips = any(sample.ndim == 4 for sample in pixels)
    raw = replace(raw, name="arrays", clips=clips, preparation=preparation)
    return prepared(replace(raw, digest=_digest(raw, pixels)), False, progress, optional_labels)


def _refuse_settings(preparation: Preparation, what: str, *keys: str) -> None:
    for key in keys:
        if getattr(preparation, key) is not None:
            raise UserError(f"The setting '{key}' has no effect on {what}; drop it.")


def _column(name: str, values: Any, count: int) -> list[Any]:
    cells = np.asarray(values if hasattr(values, "__array__") else np.array(values, object))
    if cells.shape != (count,):
        raise UserError(
            f"There are {count:,} images, but '{name}' has the shape {cells.shape}; "
            "give one value for each image."
        )
    return cells.tolist()


def _samples(images: Any) -> np.ndarray:
    """An array of objects, each (H, W), (H, W, 3) or (T, H, W, C). None is copied needlessly."""
    if not hasattr(images, "__len__") or not len(images):
        raise UserError("There are no images; give an array (N, H, W, C), or a list of images.")
    samples = np.empty(len(images), object)
    for number, image in enumerate(images):
        is_pil = isinstance(image, Image.Image)
        samples[number] = to_pixels(image) if is_pil else _checked(np.asarray(image), number)
    return samples


def _checked(image: np.ndarray, number: int) -> np.ndarray:
    which = f"Image {number}"
    if image.dtype.kind == "f":
        raise UserError(
            f"{which} is {image.dtype}, whose range is unknown; give uint8 values from 0 to 255, "
            "as in (images * 255).round().astype('uint8')."
        )
    if image.dtype.kind not in "iu":
        raise UserError(f"{which} holds no pixels; give uint8 arrays, or paths in a DataFrame.")
    if image.ndim in (3, 4) and image.shape[-1] not in _CHANNELS and image.shape[-3] in _CHANNELS:
        raise UserError(
            f"{which} has its channels first {image.shape}; put them last, as in "
            "np.moveaxis(images, -3, -1)."
        )
    shaped = image[..., None] if image.ndim == 2 else image
    has_channels = shaped.ndim in (3, 4) and shaped.shape[-1] in _CHANNELS
    if not has_channels or not image.size or min(shaped.shape[-3:-1]) <= max(_CHANNELS):
        raise UserError(
            f"{which} has the shape {image.shape}; give (H, W) or (H, W, C), or (T, H, W, C) for "
            "a clip, with 1, 3 or 4 channels."
        )
    if image.dtype != np.uint8 and (image.min() < 0 or image.max() > 255):
        raise UserError(f"{which} has values outside 0 to 255; scale them to uint8.")
    return shaped.astype(np.uint8, copy=False)


def _digest(raw: RawData, pixels: Any = ()) -> str:
    """Stands in for the files that such a set lacks."""
    digest = hashlib.sha256()
    for sample in pixels:
        digest.update(str(sample.shape).encode())
        digest.update(np.ascontiguousarray(sample).data)
    return value_digest([digest.hexdigest(), raw.manifest.to_csv(lineterminator="\n")])
