"""Tables of `emotion,pixels`: FER-2013, and the many that were made after its pattern."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from facefold.datasets.columns import LABEL, named_columns, tidy
from facefold.datasets.dataset import Samples
from facefold.datasets.fer2013_codes import has_its_images, is_fer2013, with_names
from facefold.datasets.label_files import refuse_several, split_of_table
from facefold.datasets.matching import PATH
from facefold.datasets.pixel_table import SUFFIXES, read_header, read_pixel_table
from facefold.datasets.tree import Tree
from facefold.errors import UserError

VOTES_TABLE = "fer2013new.csv"
_PUBLISHED = ("fer2013.", "icml_face_data.")


def recognise(tree: Tree) -> bool:
    return bool(find_tables(tree))


def read(tree: Tree) -> Samples:
    names = find_tables(tree)
    if not names:
        return Samples(pd.DataFrame())
    samples = read_tables(tree, names)
    if tree.media and not tree.chosen:
        samples.notes.append(f"The images come from {names[0]}, not from the files beside it.")
    if not is_fer2013(samples):
        # A model that was trained on FER-2013 has seen these images all the same.
        return replace(samples, layout="fer2013-relabelled") if has_its_images(samples) else samples
    if tree.named(VOTES_TABLE):
        samples.notes.append("These are the original labels; --layout ferplus reads FER+'s.")
    return with_names(samples)


def find_tables(tree: Tree) -> list[str]:
    """FER-2013's own file, or else the fullest tables of pixels. Of a table and its compressed
    copy, the table."""
    ranks: dict[str, tuple[bool, ...]] = {}
    for name in [tree.chosen] if tree.chosen else tree.files:
        if name.count("/") > 1 or not name.lower().endswith(SUFFIXES):
            continue
        is_published = Path(name).name.lower().startswith(_PUBLISHED)
        try:
            header = set(read_header(tree.root / name))
        except UserError:
            if is_published:
                raise
            continue
        # Beside a path, "pixels" gives an image's size.
        if "pixels" in header and header.isdisjoint(PATH) and name.rpartition(".")[0] not in ranks:
            has_split = not header.isdisjoint(["usage", "split"])
            ranks[name] = (not header.isdisjoint(LABEL), has_split, is_published)
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if best and ranks[best[0]][-1]:
        return [min(best, key=lambda name: not name.lower().endswith(".csv"))]
    return best


def read_tables(tree: Tree, names: list[str]) -> Samples:
    """Labels stay as the tables have them. A sample's id is its place among all rows."""
    refuse_several(tree, names)
    parts = []
    images: list[np.ndarray] = []
    notes: list[str] = []
    for name in names:
        path = tree.root / name
        if set(read_header(path)).isdisjoint(LABEL):
            raise UserError(f"{path} has images but no labels; add a column 'emotion'.")
        table, pixels = read_pixel_table(path, tree.cache)
        if images and pixels.shape[1:] != images[0].shape[1:]:
            raise UserError(f"{name} and {names[0]} differ in the size of their images; give one.")
        usual = table.rename(columns={"emotion": "label", "usage": "split"})
        rows = named_columns(usual if usual.columns.is_unique else table, str(path), notes)
        if len(names) > 1 and "split" not in rows:
            rows["split"] = split_of_table(name)
        parts.append(rows.assign(source=name).set_axis([f"{path}, row {n}" for n in rows.index]))
        images.append(pixels)
    rows, tidied = tidy(pd.concat(parts).fillna(""))
    rows["id"] = [f"{row:05d}" for row in range(len(rows))]
    pixels = np.concatenate(images) if len(images) > 1 else images[0]
    return Samples(rows, notes=notes + tidied, cropped=True, pixels=pixels)
