"""Every figure of a record, from its tables alone. `verify` calls this again and compares."""

from typing import Any

import numpy as np
import pandas as pd

from facefold.analysis.leaks import Copies
from facefold.analysis.metrics import calibration, classification
from facefold.analysis.statistics import interval, wilson
from facefold.protocols.protocol import OWN_SUBJECT, SAME_FACES
from facefold.records.record import (
    NO_ANSWER,
    NO_PREDICTION,
    PROBABILITY,
    SEEN,
    WEIGHTS_OVERLAP,
    WEIGHTS_SEEN,
    Tables,
)

_NOT_ATTRIBUTES = {"id", "source", "label", "subject", "split", "start", "end", "digest", "group"}
_NOT_ATTRIBUTES |= {"status", "aligned", OWN_SUBJECT, SEEN, WEIGHTS_SEEN, WEIGHTS_OVERLAP}
_NOT_ATTRIBUTES |= {SAME_FACES}
_MOST_VALUES = 12


def summarise(tables: Tables) -> dict[str, Any]:
    answers, samples = tables.answers, tables.table("samples")
    seeds = answers["seed"].nunique()
    tested = samples.iloc[answers["row"]].reset_index(drop=True)
    folds = {
        str(name): {
            "n": len(rows) // seeds,
            **_pick(classification(rows["label"], rows["predicted"]), "accuracy", "macro_f1"),
        }
        for name, rows in answers.groupby("fold", sort=False)
    }
    over_folds = {}
    for key in ("accuracy", "macro_f1"):
        scores = [fold[key] for fold in folds.values()]
        over_folds[key] = {"mean": float(np.mean(scores)), "deviation": float(np.std(scores))}
    missing = tested.loc[answers["predicted"] == NO_ANSWER].drop_duplicates("id")
    return {
        "n": len(answers) // seeds,
        **classification(answers["label"], answers["predicted"]),
        "interval": interval(tables.outcomes())._asdict(),
        "leak_free": leak_free(tables, leaked(tables)),
        "missing": dict(
            zip(missing["id"], missing["status"].replace("ok", NO_PREDICTION), strict=True)
        ),
        "over_folds": over_folds,
        "folds": folds,
        "seeds": {
            str(seed): float(v) for seed, v in answers.groupby("seed")["correct"].mean().items()
        },
        "people": _accuracy_by(tables, tested["subject"], one_person=True)
        if "subject" in tested
        else {},
        "attributes": {
            name: _accuracy_by(tables, values)
            for name in tested
            if (values := _attribute(tested[name])) is not None
        },
        "calibration": _calibration(answers),
        "stress": _stress(tables),
        "identity": _identity(tables),
    }


def leaked(tables: Tables) -> np.ndarray:
    """For each answer: did its fold's training data hold the same image?"""
    answers = tables.answers
    copies = Copies(tables.table("samples"), tables.table("twins"))
    flags = np.zeros(len(answers), bool)
    places = answers.groupby("fold").indices
    seen = np.flatnonzero(tables.table("samples").filter([SEEN, WEIGHTS_SEEN]).any(axis=1))
    for fold in tables.folds:
        own = places[fold.name]
        flags[own] = copies.near(answers["row"].to_numpy()[own], np.union1d(fold.learned, seen))
    return flags


def leak_free(tables: Tables, leaks: np.ndarray) -> dict[str, Any]:
    answers, clean = tables.answers, ~leaks
    seeds = answers["seed"].nunique()
    # Without the training data, a leak that is found is certain, but finding none proves nothing.
    checked = leaks.any() or any(len(fold.train) for fold in tables.folds)
    clean &= checked
    return {
        "leaked": int(leaks.sum()) // seeds if checked else None,
        "n": int(clean.sum()) // seeds,
        "accuracy": float(answers["correct"][clean].mean()) if clean.any() else None,
        "interval": interval(tables.outcomes(clean))._asdict() if clean.any() else None,
        "accuracy_on_leaked": float(answers["correct"][leaks].mean()) if leaks.any() else None,
    }


def _pick(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: values[key] for key in keys}


def _accuracy_by(tables: Tables, values: pd.Series, one_person: bool = False) -> dict[str, Any]:
    seeds = tables.answers["seed"].nunique()
    table = {}
    for value, correct in tables.answers["correct"].groupby(values, observed=True):
        accuracy, count = float(correct.mean()), len(correct) // seeds
        if one_person:
            low, high = wilson(accuracy, count)
        else:
            low, high, _ = interval(tables.outcomes((values == value).to_numpy()))
        table[str(value)] = {"n": count, "accuracy": accuracy, "low": low, "high": high}
    return table


def _attribute(column: pd.Series) -> pd.Series | None:
    """A column's values if few, their quartiles if numbers, else the commonest and the rest."""
    name = str(column.name)
    if name in _NOT_ATTRIBUTES or name.startswith("votes."):
        return None
    values = column.mask(column == "")
    distinct = values.nunique()
    if distinct < 2:
        return None
    if distinct <= _MOST_VALUES:
        return values.fillna("unknown")
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.count() >= 0.9 * values.count():
        quartiles = numbers.groupby(pd.qcut(numbers, 4, duplicates="drop"), observed=True)
        ranges = quartiles.transform(lambda part: f"{part.min():g} to {part.max():g}")
        return ranges.fillna("unknown")
    counts = values.value_counts().sort_index().nlargest(_MOST_VALUES)
    if counts.iloc[0] < 5:  # Free text or identifiers.
        return None
    return values.where(values.isin(counts.index), "other")


def _calibration(answers: pd.DataFrame) -> dict[str, Any] | None:
    answers = answers[answers["predicted"] != NO_ANSWER]
    if answers.empty or "temperature" not in answers:  # Made elsewhere, without probabilities.
        return None
    scaled = answers[[name for name in answers if name.startswith(PROBABILITY)]].to_numpy()
    raw = (scaled / scaled.max(1, keepdims=True)) ** answers[["temperature"]].to_numpy()
    correct = answers["correct"].to_numpy()
    return {
        **calibration(scaled.max(1), correct),
        "ece_before_scaling": calibration(1 / raw.sum(1), correct)["ece"],
        "temperature": float(answers["temperature"].median()),
    }


def _stress(tables: Tables) -> dict[str, Any]:
    """Accuracy under each condition, beside that on the same samples unchanged."""
    keys = ["seed", "fold", "id"]
    clean = tables.answers[[*keys, "label", "correct"]].drop_duplicates(keys)
    if tables.table("stress").empty:
        return {}
    return {
        str(condition): {
            "n": int(rows["id"].nunique()),
            "accuracy": float((rows["predicted"] == rows["label"]).mean()),
            "unchanged": float(rows["correct"].mean()),
        }
        for condition, rows in tables.table("stress")
        .merge(clean, on=keys)
        .groupby("condition", sort=False)
    }


def _identity(tables: Tables) -> dict[str, Any] | None:
    """How often a sample's nearest neighbour among other expressions is the same person."""
    neighbours = tables.table("neighbours")
    if neighbours.empty:
        return None
    samples = tables.table("samples")
    own, nearest = (samples.iloc[neighbours[end]] for end in ("row", "neighbour"))
    same_label = own.groupby("label")["id"].transform("size")
    same_person = own.groupby("subject")["id"].transform("size")
    same_both = own.groupby(["subject", "label"])["id"].transform("size")
    return {
        "n": len(own),
        "accuracy": float((own["subject"].to_numpy() == nearest["subject"].to_numpy()).mean()),
        "chance": float(((same_person - same_both) / (len(own) - same_label)).mean()),
    }
