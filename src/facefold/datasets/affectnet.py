"""AffectNet (Mollahosseini et al. 2017): the CSV release and the .npy release."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from facefold.datasets.dataset import Samples
from facefold.datasets.tables import read_headless
from facefold.datasets.tree import Tree, ending, parse_names
from facefold.errors import UserError
from facefold.media.frames import damaged

_EMOTIONS = ("neutral", "happiness", "sadness", "surprise", "fear", "disgust", "anger", "contempt")
_CODES = {str(code): label for code, label in enumerate(_EMOTIONS)}
_NO_EMOTION = ("8", "9", "10")
_SPLITS = {"train": "train", "training": "train", "val": "validation", "validation": "validation"}
_IMAGES = "Manually_Annotated_Images/"
_COLUMNS = ["path", None, None, None, None, None, "code"]  # Skipping the box and the landmarks.
_ANNOTATION = ending(r"(?:(?P<split>train|val)_set/)?annotations/(?P<number>\d+)_exp")
_LIST = ending("(?P<split>training|validation)")


def recognise(tree: Tree) -> bool:
    return any(_IMAGES in file or _is_annotation(file) for file in tree.files)


def read(tree: Tree) -> Samples:
    annotations = parse_names(list(filter(_is_annotation, tree.files)), _ANNOTATION)
    samples = _from_lists(tree) if annotations.empty else _from_arrays(tree, annotations)
    rows = samples.rows
    codes = rows.pop("code")
    if len(faulty := rows[~codes.isin([*_CODES, *_NO_EMOTION])]):
        raise UserError(
            f"In {tree.root}, {faulty['source'].iloc[0]} has no expression code from 0 to 10; "
            "download its annotation again."
        )
    rows = rows.assign(label=codes.map(_CODES), split=rows["split"].str.lower().map(_SPLITS))
    if rows["split"].isna().any():  # One split's folder by itself, or folders of other names.
        del rows["split"]
    if count := rows["label"].isna().sum():
        samples.notes.append(f"Left out as none, uncertain or no face: {count:,}.")
    samples.rows, samples.repeats = rows.dropna(), "listed twice"
    return samples


def _is_annotation(file: str) -> bool:
    return file.endswith("_exp.npy") and bool(_ANNOTATION.fullmatch(file))


def _from_lists(tree: Tree) -> Samples:
    lists = parse_names(tree.named("training.csv", "validation.csv"), _LIST)
    example = next((file for file in tree.images if _IMAGES in file), None)
    if lists.empty or not example:
        raise UserError(
            f"AffectNet needs training.csv, validation.csv and {_IMAGES}; put them in {tree.root}."
        )
    folder = "".join(example.rpartition(_IMAGES)[:2])
    parts = []
    for name, split in lists.to_numpy():
        table = read_headless(tree.root / name, _COLUMNS)
        table = table[table["code"].str.lower() != "expression"]  # Only some copies have a header.
        parts.append(table.assign(source=folder + table.pop("path"), split=split))
    return Samples(pd.concat(parts, ignore_index=True), lists["source"].tolist())


def _from_arrays(tree: Tree, annotations: pd.DataFrame) -> Samples:
    names = annotations["source"].tolist()
    sources = [re.sub(r"annotations/(\d+)_exp.npy$", r"images/\1.jpg", name) for name in names]
    rows = annotations[["split"]].assign(
        source=sources,
        code=[_code(tree.root / name) for name in names],
    )
    return Samples(rows, names, cropped=True)


def _code(path: Path) -> str:
    """The scalar in an array file, whether it is stored as text or as a number."""
    try:
        return f"{float(np.load(path).item()):g}"
    except (OSError, ValueError, EOFError) as error:
        raise damaged(path, error) from error
