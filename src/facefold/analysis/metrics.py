"""Scores of a set of predictions. An empty prediction, from a missing face, is wrong."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from facefold.errors import UserError, suggest
from facefold.labels import ordered
from facefold.records.record import NO_ANSWER

CALIBRATION_BINS = 10


class Counts(NamedTuple):
    """The last axis is the class. Any axes before it hold several sets of answers."""

    hits: np.ndarray
    support: np.ndarray  # Samples of the class.
    claimed: np.ndarray  # Predictions of the class.


class Metric(NamedTuple):
    title: str  # As it stands inside a sentence.
    score: Callable[[Counts], np.ndarray]  # From 0 to 1, and higher is better.
    balanced: bool  # Whether every class weighs the same, rather than every sample.


def accuracy(counts: Counts) -> np.ndarray:
    return counts.hits.sum(-1) / counts.support.sum(-1)


def uar(counts: Counts) -> np.ndarray:
    """Unweighted average recall, over the classes that have samples."""
    return _mean_ratio(counts.hits, counts.support)


def macro_f1(counts: Counts) -> np.ndarray:
    return _mean_ratio(2 * counts.hits, counts.support + counts.claimed)


# An entry here gets its interval, its paired tests, its columns, and its name in `--metric`.
METRICS = {
    "accuracy": Metric("accuracy", accuracy, balanced=False),
    "uar": Metric("UAR", uar, balanced=True),
    "macro_f1": Metric("macro F1", macro_f1, balanced=True),
}


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise UserError(f"There is no metric '{name}'; {suggest(name, list(METRICS))}")
    return METRICS[name]


def classification(truth: pd.Series, predicted: pd.Series) -> dict[str, Any]:
    """Accuracy, F1, each class's figures, and the confusion matrix keyed by name."""
    labels = ordered({*truth.unique(), *predicted.unique()} - {NO_ANSWER})
    columns = pd.Index([*labels, NO_ANSWER])
    cells = columns.get_indexer(truth) * len(columns) + columns.get_indexer(predicted)
    matrix = np.bincount(cells, minlength=len(labels) * len(columns)).reshape(len(labels), -1)
    hits, support, claimed = matrix.diagonal(), matrix.sum(1), matrix.sum(0)[:-1]
    precision, recall = hits / np.maximum(claimed, 1), hits / np.maximum(support, 1)
    f1 = 2 * hits / (support + claimed)
    counts = Counts(hits, support, claimed)
    return {
        "accuracy": float(accuracy(counts)),
        "macro_f1": float(macro_f1(counts)),
        "weighted_f1": float(f1 @ support / len(truth)),
        "mean_class_accuracy": float(uar(counts)),
        "class_accuracy_deviation": float(recall[support > 0].std()),
        "classes": {
            label: {
                "precision": float(precision[i]),
                "recall": float(recall[i]),
                "f1": float(f1[i]),
                "support": int(support[i]),
            }
            for i, label in enumerate(labels)
        },
        "confusion": {
            label: {name: int(count) for name, count in zip(columns, row, strict=True) if count}
            for label, row in zip(labels, matrix, strict=True)
        },
    }


def calibration(confidence: np.ndarray, correct: np.ndarray) -> dict[str, Any]:
    """The expected calibration error, with the bins of a reliability plot."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    table = [
        {
            "confidence": float(confidence[bins == number].mean()),
            "accuracy": float(correct[bins == number].mean()),
            "n": int((bins == number).sum()),
        }
        for number in np.unique(bins)
    ]
    gaps = sum(abs(row["confidence"] - row["accuracy"]) * row["n"] for row in table)
    return {"ece": gaps / len(confidence), "bins": table}


def _mean_ratio(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return (parts / np.maximum(wholes, 1)).sum(-1) / (wholes > 0).sum(-1)
