"""A set as its user has arranged it: in split folders of their own, or with second copies."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from facefold.datasets.dataset import Samples, listed
from facefold.datasets.roles import folder_of, split_folders
from facefold.datasets.tree import Tree
from facefold.errors import UserError

_COMPARED_BYTES = 1 << 20  # Beyond this, files of one name and size are taken to be equal.


def with_folder_splits(rows: pd.DataFrame, adopt: bool) -> tuple[pd.DataFrame, list[str]]:
    """Give rows without a split that of their folders, or else say that it is not used."""
    if "split" in rows:
        return rows, []
    folders = [folder_of(source) for source in rows["source"].tolist()]
    splits = split_folders(set(folders))
    if len(set(splits.values())) < 2:
        return rows, []
    if adopt and splits.keys() == set(folders):
        note = "The split is that of the folders."
        return rows.assign(split=[splits[folder] for folder in folders]), [note]
    return rows, ["The split folders are not used; give a split column, or {split} in a pattern."]


def as_arranged(tree: Tree, samples: Samples) -> Samples:
    """The samples of a published set, whose names and lists say less than the user's folders."""
    rows = samples.rows.reset_index(drop=True)
    rows, notes = _split_by_folders(tree, rows.assign(id=rows.get("id", rows["source"])))
    copies = _second_copies(tree, rows)
    notes += listed(f"Left out as {samples.repeats}", rows["source"][copies].tolist())
    rows = rows.drop(copies)
    # Whatever still shares a name is for the audit to see.
    rows["id"] = rows["id"].mask(rows["id"].duplicated(keep=False), rows["source"])
    return replace(samples, rows=rows, notes=notes + samples.notes)


def _split_by_folders(tree: Tree, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Split folders outrank the split that a file's name or the set's own list gives."""
    sources = rows["source"].tolist()
    present = {*tree.media, *map(folder_of, tree.media)}
    folders = {row: folder_of(source) for row, source in enumerate(sources) if source in present}
    splits = split_folders(set(folders.values()))
    inside = pd.Series({row: splits[name] for row, name in folders.items() if name in splits})
    outside = [row for row, name in folders.items() if name not in splits]
    if not splits or (inside.nunique() == 1 and not outside):
        return rows, []
    # Some downloads hold the whole set a second time, beside the splits.
    names = {Path(sources[row]).name for row in inside.index} if outside else set()
    lost = [row for row in outside if inside.nunique() == 1 or Path(sources[row]).name not in names]
    if lost:
        raise UserError(
            f"In {tree.root}, {sources[inside.index[0]]} lies in a split folder but "
            f"{sources[lost[0]]} in none; move it into one, or give a folder without splits."
        )
    notes = listed(
        "Left out as copies outside the split folders", [sources[row] for row in outside]
    )
    rows = rows.drop(outside)
    if "split" not in rows:
        return rows.assign(split=inside), notes
    published = rows["split"][inside.index]
    # Editions with two folders pool validation and test, which the names still tell apart.
    same_training = ((published == "train") == (inside == "train")).all()
    if same_training and set(inside) == {"train", "test"} and published.nunique() == 3:
        return rows, notes
    if moved := int((published != inside).sum()):
        notes.append(
            f"The split is that of the folders; {moved:,} samples were published in another."
        )
    rows.loc[inside.index, "split"] = inside
    return rows, notes


def _second_copies(tree: Tree, rows: pd.DataFrame) -> list[int]:
    """The rows that repeat an earlier sample, in the same split and under the same label."""
    keys = list(rows.columns.intersection(["id", "label", "split"]))
    repeated = rows[rows.duplicated(keys, keep=False)]
    firsts = repeated.groupby(keys)["source"].transform("first")
    return [
        row
        for row in repeated.index[repeated.duplicated(keys)]
        if _is_copy(tree.root / firsts[row], tree.root / rows["source"][row])
    ]


def _is_copy(first: Path, second: Path) -> bool:
    """Another edition has another name; under one name, such as a mirrored copy, bytes decide."""
    if first.name != second.name or not (first.is_file() and second.is_file()):
        return True
    size = first.stat().st_size
    if size != second.stat().st_size:
        return False
    return size > _COMPARED_BYTES or first.read_bytes() == second.read_bytes()
