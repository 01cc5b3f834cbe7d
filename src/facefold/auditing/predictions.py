"""Scoring a table of predictions that another tool made."""

from typing import Any

import numpy as np
import pandas as pd

from facefold.analysis.leaks import Copies, shared_people
from facefold.analysis.metrics import classification
from facefold.analysis.statistics import interval
from facefold.errors import UserError
from facefold.protocols.splitting import official_split
from facefold.records.record import Tables

Split = tuple[np.ndarray, np.ndarray]  # Places in the table, and the rows that they trained on.


def score_predictions(
    name: str, table: pd.DataFrame, manifest: pd.DataFrame, copies: Copies, outside: int = 0
) -> dict[str, Any]:
    """`table` is from `read_predictions`. The first `outside` rows of `manifest` are another,
    training set. Scores are means over the seeds, and counts are of samples."""
    table = table.assign(seed=table.get("seed", 0))
    rows = outside + table["row"].to_numpy()
    test, splits = _test_and_training(table, rows, manifest, outside)
    expected = np.unique(rows) if test is None else test
    scored = np.isin(rows, expected)
    if not scored.any():
        raise UserError(f"{name} predicts no test sample, only training ones; check the file.")
    tested = manifest.iloc[rows].reset_index(drop=True)
    answers = tested[["id", "label"]].join(table[["predicted", "seed"]])[scored]
    count = answers["id"].nunique()
    if len(answers) != count * answers["seed"].nunique():
        raise UserError(f"The seeds of {name} predict different samples; score one at a time.")
    tables = Tables({"samples": manifest, "predictions": answers.reset_index(drop=True)})
    figures = classification(answers["label"], answers["predicted"])
    result = {
        "file": name,
        "n": count,
        **{key: figures[key] for key in ("accuracy", "macro_f1", "mean_class_accuracy")},
        "interval": interval(tables.outcomes())._asdict(),
        "expected": None if test is None else len(test),
        "left_out": manifest["id"].iloc[np.setdiff1d(expected, rows)].tolist(),
        "accuracy_with_left_out": figures["accuracy"] * count / len(expected),
        "not_in_test": tested["id"][~scored].unique().tolist(),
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
        exact[places] = copies.exact(rows[places], train)
        near[places] = copies.near(rows[places], train)
        if known:
            people.update(shared_people(manifest, rows[places], train))
    leaked = tested["id"][near].unique().tolist()
    leaks = {
        "exact": tested["id"][exact].nunique(),
        "near": len(leaked),
        "n": count,
        "people": sorted(people) if known and not outside else None,
        "ids": leaked,
    }
    return {**result, "leaks": leaks, "leak_free": _without_leaks(tables, leaked)}


def _without_leaks(tables: Tables, leaked: list[str]) -> dict[str, Any]:
    """A sample that leaks under any seed is left out under all."""
    answers = tables.answers
    clean = ~answers["id"].isin(leaked).to_numpy()
    return {
        "leaked": len(leaked),
        "n": answers["id"][clean].nunique(),
        "accuracy": float(answers["correct"][clean].mean()) if clean.any() else None,
        "interval": interval(tables.outcomes(clean))._asdict() if clean.any() else None,
        "accuracy_on_leaked": float(answers["correct"][~clean].mean()) if leaked else None,
    }


def _test_and_training(
    table: pd.DataFrame, rows: np.ndarray, manifest: pd.DataFrame, outside: int
) -> tuple[np.ndarray | None, list[Split]]:
    """The rows that should be predicted, if known, and what each prediction was trained on."""
    everything, places = np.arange(len(manifest)), np.arange(len(rows))
    if not outside and "fold" in table and table["fold"].nunique() > 1:
        folds = table.groupby(["seed", "fold"]).indices.values()
        return everything, [(own, np.setdiff1d(everything, rows[own])) for own in folds]
    if "split" not in manifest:
        return None, []
    train, validation, test = official_split(manifest)
    predicted = test if np.isin(rows, test).any() else validation
    return predicted, [(places, train)] if len(train) else []
