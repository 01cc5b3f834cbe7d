"""A table of `path,label`, with any further columns, in the forms in which such tables come."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from facefold.datasets import shards
from facefold.datasets.cells import Source
from facefold.datasets.columns import LABEL, named_columns, tidy
from facefold.datasets.dataset import Samples, listed
from facefold.datasets.label_files import (
    ONE_HOT,
    is_list,
    label_files,
    refuse_faulty,
    refuse_several,
    split_of_table,
)
from facefold.datasets.lists import FRAMES, read_list
from facefold.datasets.locating import locate
from facefold.datasets.matching import PATH
from facefold.datasets.tables import (
    PREDICT_COLUMNS,
    TABLE_SUFFIXES,
    has_columns,
    name_of,
    read_numbered,
)
from facefold.datasets.tree import Tree
from facefold.errors import UserError
from facefold.media.kinds import frame_files


def recognise(tree: Tree) -> bool:
    return bool(label_files(tree))


def read(tree: Tree) -> Samples:
    names = label_files(tree)
    if not names:
        refuse_faulty(tree)
        raise UserError(f"{tree.root} holds no table; add labels.csv with the header path,label.")
    refuse_several(tree, names)
    splits = [split_of_table(name) for name in names]
    if len(set(splits)) == 1:
        splits = [None] * len(names)  # One split alone divides nothing.
    if all(shards.image_column(tree.root / name) for name in names):
        return _with_images(tree, names, splits)
    parts = []
    notes: list[str] = []
    for name, split in zip(names, splits, strict=True):
        path = tree.root / name
        rows = _in_our_terms(_read_file(tree, name, notes), path, split, notes)
        parts.append(_located(rows, tree, path.parent, notes))
    samples = _joined(parts, notes)
    # In a folder, a table is found only by its extension.
    movable = samples.movable and names[0].lower().endswith(TABLE_SUFFIXES)
    is_affectnet = "relfcs" in samples.rows  # Its Kaggle edition: pth,label,relFCs.
    return replace(
        samples, tables=names, movable=movable, cropped=is_affectnet, restricted=is_affectnet
    )


def read_frame(frame: pd.DataFrame, tree: Tree) -> Samples:
    notes: list[str] = []
    rows = _in_our_terms(read_numbered(frame, [PATH, LABEL]), frame, None, notes)
    return _joined([_located(rows, tree, tree.root, notes)], notes)


def _read_file(tree: Tree, name: str, notes: list[str]) -> pd.DataFrame:
    path = tree.root / name
    if path.name == ONE_HOT:
        return _from_one_hot(path, notes)
    if is_list(tree, name) and not has_columns(path, [PATH, LABEL]):
        return read_list(path)
    return _decoded(path, read_numbered(path, [PATH, LABEL]), notes)


def _from_one_hot(path: Path, notes: list[str]) -> pd.DataFrame:
    table = read_numbered(path, [PATH])
    paths = table.pop(next(name for name in PATH if name in table))
    marks = table.drop(columns="unlabeled", errors="ignore")
    counts = (marks == "1").sum(axis=1)
    faulty = (counts > 1) | ~marks.isin(["0", "1"]).all(axis=1)
    if faulty.any():
        raise UserError(
            f"{path}, row {faulty.idxmax()} does not mark one class with 1 and the others with 0; "
            "give each image one label."
        )
    notes += listed("Left out as unlabelled", paths[counts == 0].tolist())
    labels = [marks.columns[column] for column in np.nonzero((marks == "1").to_numpy())[1]]
    return pd.DataFrame({"path": paths[counts == 1], "label": labels}, dtype=str)


def _decoded(path: Path, rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """With the names that a Parquet file's schema gives its codes."""
    for column, names in shards.class_names(path).items():
        if column in LABEL and (unlabelled := rows[column] == "-1").any():
            notes.append(f"Left out of {path.name} as unlabelled: {unlabelled.sum():,}.")
            rows = rows[~unlabelled]
        if column in rows:
            rows = rows.assign(**{column: rows[column].replace(names)})
    return rows


def _in_our_terms(
    rows: pd.DataFrame, source: Source, split: str | None, notes: list[str]
) -> pd.DataFrame:
    name = name_of(source)
    if PREDICT_COLUMNS.issubset(rows.columns):
        raise UserError(
            f"{name} holds facefold's own predictions, not true labels; give the data set, and "
            "this table as --predictions."
        )
    rows = named_columns(rows, name, notes)
    if split and "split" not in rows:
        rows["split"] = split
    return rows.set_axis([f"{name}, row {number}" for number in rows.index])


def _located(rows: pd.DataFrame, tree: Tree, folder: Path, notes: list[str]) -> Samples:
    if rows.empty:
        return Samples(rows)
    sources, found, movable = locate(tree, folder, rows)
    rows = rows.assign(source=sources)
    notes += found
    if FRAMES in rows:
        _refuse_unless_frames(tree.root, rows["source"], rows.pop(FRAMES))
    return Samples(rows, movable=movable)


def _refuse_unless_frames(root: Path, sources: pd.Series, numbers: pd.Series) -> None:
    """The middle of `path 96 3` is passed over only where it plainly counts the frames."""
    some = sources.iloc[:: len(sources) // 20 + 1]
    folders = {where: root / source for where, source in some.items() if (root / source).is_dir()}
    agreeing = sum(numbers[where] == str(len(frame_files(f))) for where, f in folders.items())
    if 2 * agreeing <= len(some):
        raise UserError(
            f"{sources.index[0]} has three columns, and the second does not count frames; "
            "name them in a first line, such as `path subject label`."
        )


def _joined(parts: list[Samples], notes: list[str]) -> Samples:
    if all(part.rows.empty for part in parts):
        return parts[0]
    rows, tidied = tidy(pd.concat(part.rows for part in parts).fillna(""))
    rows["id"] = _ids(rows)
    repeated = rows.duplicated()
    notes += tidied + listed("Left out as repeated rows", rows["id"][repeated].tolist())
    rows = rows[~repeated]
    if (clash := rows["id"].duplicated()).any():
        where = clash.idxmax()
        raise UserError(f"{where} lists {rows['id'][where]} again, with other values; keep one.")
    movable = all(part.movable for part in parts)
    return Samples(rows, notes=list(dict.fromkeys(notes)), movable=movable)


def _with_images(tree: Tree, names: list[str], splits: list[str | None]) -> Samples:
    """Parquet files that hold the images. A sample's id is its file and row: `a.parquet#0`."""
    if tree.base:
        raise UserError(f"{names[0]} holds its images, so --images has no effect; drop it.")
    notes = shards.lacking_shards(names)
    parts, kept = [], []
    for name, split in zip(names, splits, strict=True):
        path = tree.root / name
        column = shards.image_column(path) or ""
        files = np.array(shards.image_names(path, column), object)
        table = read_numbered(path, [LABEL]).drop(columns=column.lower())
        table = _decoded(path, table.set_axis(table.index - 2), notes)
        kept.append(np.isin(np.arange(len(files)), table.index))
        rows = _in_our_terms(table, path, split, notes)
        # Predictions may name an image as its table does.
        own_names = rows.pop("source") if "source" in rows else files[table.index]
        if "table_id" not in rows and any(own_names):
            rows["table_id"] = own_names
        width = len(str(len(files)))
        parts.append(rows.assign(source=name, id=[f"{name}#{n:0{width}}" for n in table.index]))
    rows, tidied = tidy(pd.concat(parts).fillna(""))
    pixels = shards.StoredImages.of([tree.root / name for name in names])[np.concatenate(kept)]
    return Samples(rows, names, list(dict.fromkeys(notes)) + tidied, pixels=pixels)


def _ids(rows: pd.DataFrame) -> list[str]:
    """The source, and for part of a recording its times, as in `talk.mp4#t=1.5,3.0`."""
    ids = []
    for source, *span in rows.reindex(columns=["source", "start", "end"]).itertuples(index=False):
        times = ",".join("" if pd.isna(time) else str(time) for time in span).rstrip(",")
        ids.append(f"{source}#t={times}" if times else source)
    return ids
