"""FER-2013 (Goodfellow et al. 2013): the contest's CSV, or its repackaging as JPEG folders."""

from pathlib import Path

import pandas as pd

from facefold.datasets.columns import SPLITS
from facefold.datasets.dataset import Samples
from facefold.datasets.pixel_table import SUFFIXES, read_header, read_pixel_table
from facefold.datasets.tree import Tree, ending, mostly, parse_names
from facefold.errors import UserError
from facefold.labels import canonical_label

VOTES_TABLE = "fer2013new.csv"
_EMOTIONS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
_CODES = {str(code): label for code, label in enumerate(_EMOTIONS)}
# The folder test/ pools both test splits; only the file's name tells them apart.
_JPEG = ending(r"(?P<label>[^/]+)/(?P<split>Training|PublicTest|PrivateTest)_\d+")


def recognise(tree: Tree) -> bool:
    return bool(find_table(tree)) or (not tree.chosen and mostly(tree.images, _JPEG))


def read(tree: Tree) -> Samples:
    if name := find_table(tree):
        samples = read_csv(tree, name)
        if tree.media and not tree.chosen:
            samples.notes.append(f"The pictures come from {name}, not from the files beside it.")
        if tree.named(VOTES_TABLE):
            samples.notes.append("These are the original labels; --layout ferplus reads FER+'s.")
        return samples
    rows = parse_names(tree.images, _JPEG)
    rows["label"] = rows["label"].map(canonical_label)
    rows["split"] = rows["split"].str.lower().map(SPLITS)
    note = "This is the JPEG edition, whose pixels differ slightly from those of fer2013.csv."
    return Samples(rows, notes=[note], cropped=True)


def find_table(tree: Tree) -> str | None:
    """The fullest table of pixels, and of equals the one that needs no decompressing."""
    ranked = []
    for name in [tree.chosen] if tree.chosen else tree.files:
        if name.count("/") > 1 or not name.lower().endswith(SUFFIXES):
            continue
        try:
            header = read_header(tree.root / name)
        except UserError:
            if Path(name).name.lower().startswith(("fer2013.", "icml_face_data.")):
                raise
            continue
        # A column that gives a picture's size may be called "pixels" too.
        if "pixels" in header and set(header) <= {"pixels", "emotion", "usage", ""}:
            packed = not name.lower().endswith(".csv")
            ranked.append(("emotion" not in header, "usage" not in header, packed, name))
    return min(ranked)[-1] if ranked else None


def read_csv(tree: Tree, name: str) -> Samples:
    path = tree.root / name
    if "emotion" not in read_header(path):
        raise UserError(f"{path} has pictures but no labels; use fer2013.csv.")
    table, pixels = read_pixel_table(path, tree.cache)
    rows = pd.DataFrame({"id": [f"{row:05d}" for row in range(len(table))], "source": name})
    rows["label"] = _decode(path, table["emotion"], _CODES, "a code from 0 to 6")
    if "usage" in table:
        rows["split"] = _decode(path, table["usage"], SPLITS, "Training, PublicTest or PrivateTest")
    return Samples(rows, cropped=True, pixels=pixels)


def _decode(path: Path, column: pd.Series, codes: dict[str, str], valid: str) -> list[str]:
    values = column.str.lower().map(codes)
    if values.isna().any():
        row = values.isna().idxmax()
        raise UserError(f"{path}, row {row} has the {column.name} '{column[row]}'; give {valid}.")
    return values.tolist()
