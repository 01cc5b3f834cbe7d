"""Scores of a set of predictions. An empty prediction, from a missing face, is wrong."""

from typing import Any

import numpy as np
import pandas as pd

from facefold.labels import ordered

NO_ANSWER = ""
CALIBRATION_BINS = 10


def classification(truth: pd.Series, predicted: pd.Series) -> dict[str, Any]:
    """Accuracy, F1, each class's figures, and the confusion matrix keyed by name."""
    labels = ordered({*truth.unique(), *predicted.unique()} - {NO_ANSWER})
    columns = pd.Index([*labels, NO_ANSWER])
    cells = columns.get_indexer(truth) * len(columns) + columns.get_indexer(predicted)
    matrix = np.bincount(cells, minlength=len(labels) * len(columns)).reshape(len(labels), -1)
    hits, support, claimed = matrix.diagonal(), matrix.sum(1), matrix.sum(0)[:-1]
    precision, recall = hits / np.maximum(claimed, 1), hits / np.maximum(support, 1)
    f1 = 2 * hits / (support + claimed)
    return {
        "accuracy": float(hits.sum() / len(truth)),
        "macro_f1": float(f1.mean()),
        "weighted_f1": float(f1 @ support / len(truth)),
        "mean_class_accuracy": float(recall[support > 0].mean()),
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
