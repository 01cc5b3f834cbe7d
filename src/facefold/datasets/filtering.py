"""What the user asks of a data set once it is read: names for codes, and a choice of samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from facefold.datasets.columns import SPLITS, SUBJECT
from facefold.datasets.dataset import RawData, first_few, listed
from facefold.datasets.matching import NAMING, SampleFinder
from facefold.datasets.names import code_of, label_key, subject_key
from facefold.datasets.tables import has_columns, read_lines, read_numbered
from facefold.errors import UserError, suggest
from facefold.labels import LABELS, ordered
from facefold.settings.preparation import code_names


def filter_samples(raw: RawData, optional_labels: bool = False) -> RawData:
    """Apply `labels`, `where` and `exclude` of `raw.preparation`. `files` stays whole.

    With `optional_labels`, names that this set has no use for are dropped instead of refused:
    they serve something else, such as predictions or a second set.
    """
    raw = _with_names(raw, optional_labels)
    manifest, settings, notes = raw.manifest, raw.preparation, list(raw.notes)
    keep = np.ones(len(manifest), bool)
    if settings.where:
        for column, values in settings.where.items():
            keep &= _having(manifest, column, values)
        asked = " and ".join(f"{c} is {' or '.join(v)}" for c, v in settings.where.items())
        notes.append(f"Kept where {asked}: {keep.sum():,}; left out: {(~keep).sum():,}.")
    if settings.exclude:
        path = Path(settings.exclude)
        excluded = keep & _listed_in(path, manifest, raw.root)
        notes += listed(f"Left out as listed in {path.name}", manifest["id"][excluded].tolist())
        keep &= ~excluded
    if not keep.any():
        raise UserError("No sample is left after --where and --exclude; ask for less.")
    if keep.all():
        return replace(raw, notes=tuple(notes))
    return replace(
        raw,
        manifest=manifest[keep].reset_index(drop=True),
        whole=manifest,
        pixels=None if raw.pixels is None else raw.pixels[keep],
        notes=tuple(notes),
    )


def _with_names(raw: RawData, optional: bool) -> RawData:
    classes = ordered(raw.manifest["label"].unique())
    codes = {label: code for label in classes if (code := code_of(label))}
    if raw.preparation.labels is None:
        if not codes:
            return raw
        if named := [label for label in classes if label in LABELS and label != "neutral"]:
            raise UserError(
                f"{raw.name} has the label '{named[0]}' beside the codes {first_few(list(codes))}, "
                "so one class may have two names; name the codes with --labels."
            )
        note = (
            "Labels that are numbers stay so, as sets differ in their codes; --labels names them."
        )
        return replace(raw, notes=(*raw.notes, note))
    if not codes and optional:
        return replace(raw, preparation=raw.preparation.model_copy(update={"labels": None}))
    if not codes:
        raise UserError(
            f"--labels names numeric codes, but the labels of {raw.name} are names already "
            f"({', '.join(classes)[:200]}); drop it."
        )
    names = code_names(raw.preparation.labels)
    present = sorted(codes.values(), key=int)
    if unnamed := [code for code in present if code not in names]:
        raise UserError(
            f"--labels has no name for the code {unnamed[0]}, and a plain list counts from 0; "
            f"name each code, as in --labels {','.join(f'{code}=NAME' for code in present)}."
        )
    renamed = {label: names[code] for label, code in codes.items()}
    manifest = raw.manifest.assign(label=raw.manifest["label"].replace(renamed))
    for code, label in names.items():
        if f"votes.{code}" in manifest:
            votes = manifest.pop(f"votes.{code}")
            manifest[f"votes.{label}"] = votes + manifest.get(f"votes.{label}", 0)
    note = f"Codes named by --labels: {', '.join(f'{code} {names[code]}' for code in present)}."
    return replace(raw, manifest=manifest, notes=(*raw.notes, note))


def _having(manifest: pd.DataFrame, column: str, values: Sequence[str]) -> np.ndarray:
    name = column.strip().lower()
    spellings = [f"table_{name}", name, "subject" if name in SUBJECT else name]
    name = next((spelling for spelling in spellings if spelling in manifest), "")
    if not name:
        raise UserError(f"--where: there is no column '{column}'; {suggest(column, manifest)}")

    def key(text: str) -> str:
        if name == "split":
            return SPLITS.get(text.lower(), text)
        return subject_key(text) if name in ("subject", "fold") else label_key(text)

    cells = manifest[name].fillna("").astype(str)
    keys: Mapping[str, str] = {cell: key(cell) for cell in cells.unique()}
    for value in values:
        if key(value) not in keys.values():
            cure = suggest(value, keys)[:300]
            raise UserError(f"--where: no sample has the {name} '{value}'; {cure}")
    return cells.map(keys).isin([key(value) for value in values]).to_numpy()


def _listed_in(path: Path, manifest: pd.DataFrame, root: Path) -> np.ndarray:
    """A recording's path stands for all its parts."""
    finder, sources = SampleFinder(manifest, root), manifest["source"].to_numpy()
    if has_columns(path, [NAMING]):
        names = finder.naming_column(read_numbered(path, [NAMING], may_be_empty=True))
    else:
        names = read_lines(path)
    excluded = np.zeros(len(manifest), bool)
    for number, name in names.items():
        rows = finder.find(name)
        if len(set(sources[rows])) != 1:
            raise finder.unknown(f"{path}, row {number}", name)
        excluded[rows] = True
    return excluded
