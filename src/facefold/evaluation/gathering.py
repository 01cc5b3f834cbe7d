"""The results of a protocol's fits, gathered into the tables of a record."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.evaluation.fit import Fit, FitResult
from facefold.evaluation.planning import Inputs
from facefold.labels import ordered
from facefold.protocols.protocol import Fold
from facefold.records.record import NO_ANSWER, PROBABILITY


@dataclass(frozen=True)
class Gathered:
    tables: dict[str, pd.DataFrame]  # `predictions`, and any of a record's others.
    fits: list[Any] = field(default_factory=list)  # Each a FitInfo.
    saliency: dict[str, np.ndarray] = field(default_factory=dict)  # By label, with a peak of 1.
    weights: dict[int, Path] = field(default_factory=dict)  # By seed.


def gather(inputs: Inputs, folds: Sequence[Fold], fits: Sequence[Fit]) -> Gathered:
    by_name = {fold.name: fold for fold in folds}
    results = [fit.result() for fit in fits]
    predictions, stress, trials, curves, infos = [], [], [], [], []
    for fit, result in zip(fits, results, strict=True):
        fold, where = by_name[fit.fold], {"seed": fit.seed, "fold": fit.fold}
        predictions.append(_predictions(inputs, fold, fit, result))
        stress += _stress(inputs, fold, fit, result)
        info = dict(result.info)
        curves += [{**where, **epoch} for epoch in info.pop("curve")]
        for trial in info.pop("trials"):
            settings = trial.pop("settings")
            trials.append({**where, **trial, **settings})
        infos.append({**where, "key": fit.folder.name, **info})
    tables = {
        "predictions": pd.concat(predictions, ignore_index=True),
        "stress": pd.concat(stress or [pd.DataFrame()], ignore_index=True),
        "neighbours": _neighbours(inputs, fits[0], results[0]),
        "trials": pd.DataFrame(trials).apply(_one_type),
        "curves": pd.DataFrame(curves),
    }
    weights = {fit.seed: fit.weights for fit in fits if fit.weights.exists()}
    return Gathered(tables, infos, _saliency(fits, results), weights)


def _one_type(column: pd.Series) -> pd.Series:
    """Parquet holds no column of mixed choices."""
    return column.map(str) if column.dtype == object else column


def _predictions(inputs: Inputs, fold: Fold, fit: Fit, result: FitResult) -> pd.DataFrame:
    learned = fit.development.labels
    labels = pd.Index(ordered([*inputs.manifest["label"].unique(), *learned]))
    found, given = inputs.usable[fold.test], result.arrays["probabilities"]
    probabilities = np.zeros((len(fold.test), len(labels)))
    probabilities[np.ix_(found, labels.get_indexer(learned))] = given
    probabilities[~found] = np.nan
    predicted = np.full(len(fold.test), NO_ANSWER, object)
    predicted[found] = np.array(learned, object)[given.argmax(1)]
    return pd.DataFrame(
        {
            "seed": fit.seed,
            "fold": fold.name,
            **{name: inputs.manifest[name].array[fold.test] for name in ("id", "label")},
            "predicted": pd.array(predicted, "str"),
            "temperature": np.where(found, result.info["temperature"], np.nan),
            **dict(zip(PROBABILITY + labels, probabilities.T, strict=True)),
        }
    )


def _stress(inputs: Inputs, fold: Fold, fit: Fit, result: FitResult) -> list[pd.DataFrame]:
    where = {"seed": fit.seed, "fold": fold.name}
    ids, labels = inputs.manifest["id"].array[inputs.probed(fold)], np.array(fit.development.labels)
    return [
        pd.DataFrame({**where, "id": ids, "condition": condition, "predicted": labels[classes]})
        for condition in inputs.stress
        if (classes := result.arrays.get(f"stress.{condition}")) is not None
    ]


def _neighbours(inputs: Inputs, fit: Fit, result: FitResult) -> pd.DataFrame:
    """Each compared sample's most similar one that shows another expression."""
    if "neighbours" not in result.arrays:
        return pd.DataFrame()
    rows = np.searchsorted(inputs.places, fit.development.rows[fit.compared])
    return pd.DataFrame({"row": rows, "neighbour": rows[result.arrays["neighbours"]]})


def _saliency(fits: Sequence[Fit], results: Sequence[FitResult]) -> dict[str, np.ndarray]:
    totals: dict[str, Any] = {}
    for fit, result in zip(fits, results, strict=True):
        heats = result.arrays.get("saliency", ())
        for label, heat in zip(fit.development.labels, heats, strict=False):
            totals[label] = totals.get(label, 0) + heat
    return {label: heat / heat.max() for label, heat in totals.items() if heat.max() > 0}
