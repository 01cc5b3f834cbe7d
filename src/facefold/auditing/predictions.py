"""Scoring a table of predictions that another tool made."""

from functools import cache
from os.path import normpath
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from facefold.analysis.leaks import Copies, shared_people
from facefold.analysis.metrics import NO_ANSWER, classification
from facefold.analysis.statistics import interval
from facefold.analysis.summary import leak_free
from facefold.datasets.tables import read_numbered
from facefold.errors import UserError, suggest
from facefold.labels import LABELS, canonical_label
from facefold.records.record import Tables

Split = tuple[np.ndarray, np.ndarray]  # Places in the table, and the rows that they trained on.


def score_predictions(
    path: Path, root: Path, manifest: pd.DataFrame, copies: Copies, outside: int = 0
) -> dict[str, Any]:
    """The first `outside` rows of `manifest` are another, training set; the rest lie in `root`."""
    table = read_numbered(path, [("id", "path"), "predicted"])
    rows = outside + _rows(path, table, root, manifest.iloc[outside:])
    predicted = _labels(path, table["predicted"], manifest["label"].unique())
    test, splits = _test_and_training(path, table, rows, manifest, outside)
    expected = rows if test is None else test
    scored = np.isin(rows, expected)
    if not scored.any():
        raise UserError(f"{path} predicts no test sample, only training ones; check the file.")
    tested = manifest.iloc[rows]
    answers = tested[["id", "label"]].assign(predicted=predicted, seed=0)[scored]
    tables = Tables({"samples": manifest, "predictions": answers.reset_index(drop=True)})
    figures = classification(answers["label"], answers["predicted"])
    result = {
        "file": path.name,
        "n": len(answers),
        **{key: figures[key] for key in ("accuracy", "macro_f1", "mean_class_accuracy")},
        "interval": interval(tables.outcomes())._asdict(),
        "expected": None if test is None else len(test),
        "left_out": manifest["id"].iloc[np.setdiff1d(expected, rows)].tolist(),
        "accuracy_with_left_out": figures["accuracy"] * len(answers) / len(expected),
        "not_in_test": tested["id"][~scored].tolist(),
        "leaks": None,
        "leak_free": None,
    }
    if not splits:
        return result
    exact, near = np.zeros((2, len(rows)), bool)
    known = "subject" in manifest and manifest["subject"].notna().all()
    people: set[str] = set()
    for places, train in splits:
        places = places[scored[places]]
        exact[places], near[places] = (f(rows[places], train) for f in (copies.exact, copies.near))
        people.update(shared_people(manifest, rows[places], train) if known else ())
    leaks = {
        "exact": int(exact.sum()),
        "near": int(near.sum()),
        "n": len(answers),
        "people": sorted(people) if known and not outside else None,
        "ids": tested["id"][near].tolist(),
    }
    return {**result, "leaks": leaks, "leak_free": leak_free(tables, near[scored])}


def _test_and_training(
    path: Path, table: pd.DataFrame, rows: np.ndarray, manifest: pd.DataFrame, outside: int
) -> tuple[np.ndarray | None, list[Split]]:
    """The rows that should be predicted, if known, and what each prediction was trained on."""
    everything, places = np.arange(len(manifest)), np.arange(len(rows))
    if not outside and "fold" in table and table["fold"].nunique() > 1:
        for number in table.index[table["fold"] == ""]:
            raise UserError(f"{path}, row {number} has no fold; fill it in, or drop the column.")
        folds = table.groupby("fold").indices.values()
        return everything, [(own, np.setdiff1d(everything, rows[own])) for own in folds]
    if "split" not in manifest:
        return None, []
    split = manifest["split"].to_numpy()
    tested = "test" if (split[rows] == "test").any() else "validation"
    train = np.flatnonzero(split == "train")
    return np.flatnonzero(split == tested), [(places, train)] if len(train) else []


def _rows(path: Path, table: pd.DataFrame, root: Path, manifest: pd.DataFrame) -> np.ndarray:
    """Match by id, or by path: whole, longer than ours, or cut down to the file's name."""
    by_id = {name: row for row, name in enumerate(manifest["id"])}
    whole: dict[tuple[str, ...], list[int]] = {}
    for source, rows in manifest.reset_index().groupby("source").indices.items():
        whole[_parts(source)] = rows.tolist()

    @cache
    def endings(length: int) -> dict[tuple[str, ...], list[int]]:
        found: dict[tuple[str, ...], list[int]] = {}
        for parts, rows in whole.items():
            found.setdefault(_parts(normpath(root.joinpath(*parts)))[-length:], []).extend(rows)
        return found

    def matches(name: str) -> list[int]:
        if name in by_id:
            return [by_id[name]]
        parts = _parts(name)
        tails = (whole.get(parts[start:]) for start in range(len(parts)))
        return whole.get(parts) or endings(len(parts)).get(parts) or next(filter(None, tails), [])

    columns = [column for column in ("id", "path") if column in table]
    column = max(columns, key=lambda name: sum(len(matches(cell)) == 1 for cell in table[name]))
    seen: dict[int, int] = {}
    for number, name in table[column].items():
        found = matches(name)
        if len(found) != 1:
            cause = f"fits {len(found)} samples" if found else "is not in the data set"
            example = manifest["id"].iloc[found[0] if found else 0]
            raise UserError(f"{path}, row {number}: '{name}' {cause}; write ids like '{example}'.")
        if (earlier := seen.setdefault(found[0], number)) != number:
            raise UserError(f"{path}, rows {earlier} and {number} both predict '{name}'; keep one.")
    return np.array(list(seen))


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(normalize("NFC", name).replace("\\", "/")).parts


def _labels(path: Path, cells: pd.Series, classes: np.ndarray) -> np.ndarray:
    if (cells == "").all():
        raise UserError(f"{path} has nothing in its column 'predicted'; fill it with labels.")
    known = {name.casefold(): name for name in (*LABELS, *classes)} | {"": NO_ANSWER}
    labels = {cell: known.get(canonical_label(cell).casefold()) for cell in cells.unique()}
    for number, cell in cells.items():
        if labels[cell] is None:
            cure = "codes differ between data sets, so write names." if cell.isdigit() else None
            raise UserError(
                f"{path}, row {number}: '{cell}' is not a label of the data set; "
                + (cure or suggest(cell, classes))
            )
    return cells.map(labels).to_numpy()
