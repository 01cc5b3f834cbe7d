"""A table of `path,label`, with any further columns."""

import os
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import pandas as pd

from facefold.datasets import rafdb
from facefold.datasets.cells import Source
from facefold.datasets.columns import LABEL, RESERVED, SPLITS, SUBJECT, tidy
from facefold.datasets.dataset import Samples, listed
from facefold.datasets.matching import PATH
from facefold.datasets.tables import TABLE_SUFFIXES, has_columns, name_of, read_numbered
from facefold.datasets.tree import Tree, composed
from facefold.errors import UserError
from facefold.media import is_media

_ALIASES = {"source": PATH, "label": LABEL, "subject": SUBJECT, "split": ("split", "usage")}


def recognise(tree: Tree) -> bool:
    return bool(_label_tables(tree))


def read(tree: Tree) -> Samples:
    names = _label_tables(tree) or _candidates(tree)[:1]
    if not names:
        raise UserError(f"{tree.root} holds no table; add labels.csv with the header path,label.")
    splits = [SPLITS.get(Path(name).stem.lower().removesuffix("_labels")) for name in names]
    if len(names) > 1 and not all(splits):
        raise UserError(
            f"{tree.root} holds several label tables ({', '.join(names)}); give the path of one."
        )
    parts = []
    notes: list[str] = []
    for name, split in zip(names, splits, strict=True):
        part = _read_part(tree.root / name, notes)
        parts.append(part if len(names) == 1 or "split" in part else part.assign(split=split))
    samples = _samples(pd.concat(parts).fillna(""), tree, notes)
    # In a folder, a table is found only by its extension.
    movable = samples.movable and names[0].lower().endswith(TABLE_SUFFIXES)
    return replace(samples, tables=names, movable=movable)


def read_frame(frame: pd.DataFrame, tree: Tree) -> Samples:
    notes: list[str] = []
    return _samples(_read_part(frame, notes), tree, notes)


def _samples(rows: pd.DataFrame, tree: Tree, notes: list[str]) -> Samples:
    rows, tidied = tidy(rows)
    movable = not any(map(_leaves, rows["source"]))
    if tree.base:
        start = os.path.relpath(tree.base, tree.root)
        rows["source"], movable = [str(Path(start, text)) for text in rows["source"]], False
    rows["source"] = _locate(tree.root, rows["source"])
    rows["id"] = _ids(rows)
    repeated = rows.duplicated()
    notes += tidied + listed("Left out as repeated rows", rows["id"][repeated].tolist())
    rows = rows[~repeated]
    if (clash := rows["id"].duplicated()).any():
        where = clash.idxmax()
        raise UserError(f"{where} lists {rows['id'][where]} again, with other values; keep one.")
    return Samples(rows, notes=notes, movable=movable)


def refuse_faulty(tree: Tree) -> None:
    """Raise the fault of a table that was meant to give the labels, so it is not passed over."""
    for name in _candidates(tree):
        path = tree.root / name
        try:
            if path.stem.lower() == "labels" or has_columns(path, [PATH]):
                read_numbered(path, [PATH, LABEL])
        except UserError as error:
            raise UserError(f"{error} To read class folders instead: --layout folders.") from None


def _candidates(tree: Tree) -> list[str]:
    if tree.chosen:
        return [tree.chosen]
    names = [file for file in tree.files if "/" not in file]
    names = [name for name in names if name.lower().endswith(TABLE_SUFFIXES)]
    if rafdb.TABLES.intersection(names) and rafdb.recognise(tree):
        return [name for name in names if name not in rafdb.TABLES]
    return names


def _label_tables(tree: Tree) -> list[str]:
    def gives_labels(name: str) -> bool:
        try:
            return has_columns(tree.root / name, [PATH, LABEL])
        except UserError:
            return False  # It may be no concern of ours; see refuse_faulty.

    return list(filter(gives_labels, _candidates(tree)))


def _read_part(source: Source, notes: list[str]) -> pd.DataFrame:
    name = name_of(source)
    rows = named_columns(read_numbered(source, [PATH, LABEL]), name, notes)
    return rows.set_axis([f"{name}, row {number}" for number in rows.index])


def named_columns(rows: pd.DataFrame, path: str, notes: list[str]) -> pd.DataFrame:
    """The columns under the manifest's names."""
    names = {name: f"table_{name}" for name in RESERVED if name in rows}
    for meaning, aliases in _ALIASES.items():
        if found := next((alias for alias in aliases if alias in rows), None):
            names[found] = meaning
    for meaning in sorted({"subject", "split"}.difference(names.values())):
        if near := get_close_matches(meaning, rows.columns, n=1, cutoff=0.8):
            raise UserError(
                f"{path} has a column '{near[0]}' but none named '{meaning}'; rename it to that, "
                "or to something unlike it."
            )
    for old, new in names.items():
        if old not in (new, "path"):
            notes.append(f"The column '{old}' of {Path(path).name} was read as '{new}'.")
    return rows.rename(columns=names)


def _leaves(text: str) -> bool:
    """Whether a path depends on where the table lies, even if it ends inside that folder."""
    text = text.replace("\\", "/")
    return Path(text).is_absolute() or ".." in text.split("/")


def _locate(root: Path, paths: pd.Series) -> list[str]:
    """Paths relative to `root`, spelt as they are on disk."""

    @cache
    def entries(folder: Path) -> dict[str, str]:
        names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
        return {composed(name).casefold(): name for name in names} | {name: name for name in names}

    sources, found = [], False
    for where, text in paths.items():
        if not text:
            raise UserError(f"{where} has no path; give every row one.")
        source = _as_on_disk(root, text.replace("\\", "/"), entries)
        if not is_media(Path(source)) and not (root / source).is_dir():
            raise UserError(
                f"{where} names '{text}', which is no picture, video or folder of frames; "
                "give a file's name with its extension."
            )
        found = found or (root / source).exists()
        sources.append(source)
    if not found:
        raise UserError(
            f"{paths.index[0]} names '{paths.iloc[0]}', which does not exist, nor does any other "
            f"file in the table; give paths relative to {root}."
        )
    return sources


def _as_on_disk(root: Path, text: str, entries: Callable[[Path], dict[str, str]]) -> str:
    """Windows and macOS forgive another letter case or form of accent, so tables have them."""
    path, parts = root, Path(os.path.relpath(root / text, root)).parts
    spelt = []
    for part in parts:
        names = entries(path)
        spelt.append(names.get(part) or names.get(composed(part).casefold(), part))
        path = path / spelt[-1]
    return "/".join(spelt)


def _ids(rows: pd.DataFrame) -> list[str]:
    """The source, and for part of a recording its times, as in `talk.mp4#t=1.5,3.0`."""
    ids = []
    for source, *span in rows.reindex(columns=["source", "start", "end"]).itertuples(index=False):
        times = ",".join("" if pd.isna(time) else str(time) for time in span).rstrip(",")
        ids.append(f"{source}#t={times}" if times else source)
    return ids
