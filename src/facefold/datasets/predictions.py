"""Predictions that were made elsewhere, as rows of a manifest."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from facefold.datasets.answers import PREDICTED, PROBABILITY, read_answers
from facefold.datasets.cells import Source
from facefold.datasets.matching import NAMING, SampleFinder
from facefold.datasets.names import code_of, is_gap, plain_folds
from facefold.datasets.tables import PREDICT_COLUMNS, name_of, read_numbered
from facefold.errors import UserError


def read_predictions(
    source: Source,
    manifest: pd.DataFrame,
    root: Path,
    labels: Sequence[str] | None = None,
    *,
    subset: bool = False,
) -> pd.DataFrame:
    """One row a prediction: its `row` in the manifest, and `predicted`, "" for no answer.

    `p.LABEL` (NaN without an answer), `fold` and `seed` are there if the table has them.
    `labels` names numeric codes. If the manifest is a `subset` of its data set, predictions for
    other samples are passed over instead of refused.
    """
    name, table = name_of(source), read_numbered(source, [NAMING])
    finder = SampleFinder(manifest, root)
    classes = manifest["label"].unique().tolist()
    if PREDICT_COLUMNS.issubset(table.columns):
        found = _of_predict(name, table, manifest, finder, classes, subset)
    else:
        found = read_answers(name, table, classes, labels)
        found.insert(0, "row", _rows(name, finder.naming_column(table), finder, subset))
        found = found.assign(**_folds_and_seeds(name, table))
        found = found[found["row"] >= 0]
        _refuse_repeats(name, found, manifest)
    if found.empty:
        raise UserError(f"{name} predicts no sample of the data set; check the file.")
    return found.reset_index(drop=True)


def has_codes(source: Source) -> bool:
    """Whether the predictions are numbers, which `labels` can name."""
    table = read_numbered(source, [NAMING])
    numbered = any(re.fullmatch(rf"({PROBABILITY})?\d+", column) for column in table)
    cells = table[table.columns.intersection(PREDICTED)].to_numpy().ravel()
    return numbered or any(map(code_of, set(cells)))


def _rows(name: str, cells: pd.Series, finder: SampleFinder, subset: bool) -> pd.Series:
    rows = {}
    for number, cell in cells.drop_duplicates().items():
        found = finder.find(cell)
        if len(found) > 1 or not (found or subset):
            raise finder.unknown(f"{name}, row {number}", cell)
        rows[cell] = found[0] if found else -1
    return cells.map(rows)


def _folds_and_seeds(name: str, table: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {}
    for column in table.columns.intersection(["fold", "seed"]):
        gaps = table[column].map(is_gap)
        if gaps.all():
            continue
        if gaps.any():
            raise UserError(
                f"{name}, row {gaps.idxmax()} has no {column}; fill it in, or drop the column."
            )
        columns[column] = plain_folds(table[column])
    if "seed" in columns:
        valid = table["seed"].str.fullmatch(r"\d{1,18}([.,]0+)?")
        if not valid.all():
            raise UserError(f"{name}, row {valid.idxmin()} needs a whole number as its seed.")
        columns["seed"] = table["seed"].map(code_of).astype(int)
    return columns


def _refuse_repeats(name: str, found: pd.DataFrame, manifest: pd.DataFrame) -> None:
    keys = found[found.columns.intersection(["row", "seed"])]
    repeated = keys.duplicated()
    if repeated.any():
        later = repeated.idxmax()
        earlier = (keys == keys.loc[later]).all(axis=1).idxmax()
        raise UserError(
            f"{name}, rows {earlier} and {later} both predict "
            f"'{manifest['id'].iloc[keys['row'][later]]}'; keep one, or give each run its `seed`."
        )


def _of_predict(
    name: str,
    table: pd.DataFrame,
    manifest: pd.DataFrame,
    finder: SampleFinder,
    classes: list[str],
    subset: bool,
) -> pd.DataFrame:
    """`facefold predict` writes a row for each face in each frame. A sample's answer is the mean,
    over its frames, of the largest face: the one that training crops."""
    between = table.loc[:, "label":"detector"].columns[1:-1]
    given = table[between].rename(columns=lambda label: f"p.{label.removeprefix('p.')}")
    probabilities = read_answers(name, given, classes, None).drop(columns="predicted")
    faces = table[["time", "width", "height"]].apply(
        lambda cells: pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    )
    by_size = table.loc[(faces["width"] * faces["height"]).sort_values(ascending=False).index]
    largest = by_size.drop_duplicates(["source", "frame"]).sort_index()

    bounds = manifest.reindex(columns=["start", "end"]).fillna({"start": 0, "end": np.inf})
    spans, sources = bounds.to_numpy(), manifest["source"].to_numpy()
    frames: dict[int, list[int]] = {}
    all_times = faces["time"][largest.index].to_numpy()
    for source, places in largest.groupby("source", sort=False).indices.items():
        numbers, times = largest.index.to_numpy()[places], all_times[places]
        # An image may be one frame of a sample that is a folder.
        rows = finder.find(source) or finder.find(source.rpartition("/")[0] or source)
        if len(set(sources[rows])) > 1 or not (rows or subset or finder.lies_beside(source)):
            raise finder.unknown(f"{name}, row {numbers[0]}", source)
        for row in rows:
            within = (spans[row, 0] <= times) & (times < spans[row, 1])
            frames.setdefault(row, []).extend(numbers[within])
    pairs = pd.Series(frames, dtype=object).explode().dropna()
    means = probabilities.loc[pairs.to_numpy(int)].groupby(pairs.index.to_numpy(int)).mean()
    predicted = means.fillna(0).idxmax(axis=1).str.removeprefix("p.")
    means.insert(0, "predicted", predicted.where(means.notna().all(axis=1), ""))
    return means.rename_axis("row").reset_index()
