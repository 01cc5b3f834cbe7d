"""Doubtful labels: those that a model which never saw them finds very unlikely."""

import numpy as np
import pandas as pd

from facefold.analysis.summary import leaked
from facefold.records.record import NO_ANSWER, PROBABILITY, Record, Tables

WRONG_SHARE = 0.1  # Of the labels, as assumed beforehand.
LEAST_SCORE = 0.25
SHOWN = 24  # The first doubts, whose faces are kept for the pages.


def chance_wrong(probability: np.ndarray, classes: int) -> np.ndarray:
    """Of a label with this probability, if `WRONG_SHARE` of all were swapped for another."""
    by_mistake = WRONG_SHARE * (1 - probability) / max(1, classes - 1)
    return by_mistake / (by_mistake + (1 - WRONG_SHARE) * probability)


def rank_doubts(samples: pd.DataFrame, probabilities: pd.DataFrame) -> pd.DataFrame:
    """`id`, `label`, `looks_like` and `score` of the doubtful `samples`, the surest first.

    `probabilities` has a column a class.
    """
    values, classes = probabilities.to_numpy(float), probabilities.columns
    codes = classes.get_indexer(samples["label"])
    own = values[np.arange(len(values)), codes]
    score = chance_wrong(own, len(classes))
    doubts = samples[["id", "label"]].assign(
        looks_like=classes[np.nanargmax(values, 1)], score=score
    )
    doubts = doubts[(score >= LEAST_SCORE) & (codes >= 0)]
    return doubts.sort_values("score", ascending=False, kind="stable").round(4)


def record_doubts(record: Tables) -> pd.DataFrame:
    """By the record's own probabilities, averaged over seeds. The index is the sample's row.

    A sample with a near-duplicate in training is left out: the model repeats that one's label.
    """
    answers = record.answers[(record.answers["predicted"] != NO_ANSWER) & ~leaked(record)]
    columns = [name for name in answers if name.startswith(PROBABILITY)]
    if not columns:
        return pd.DataFrame(columns=["id", "label", "looks_like", "score"])
    # A fit cannot judge a class that it never learned, and gives it 0 throughout.
    learned = record.answers.groupby(["seed", "fold"])[columns].transform("max") > 0
    means = answers[columns].where(learned).groupby(answers["row"]).mean().dropna(how="all")
    means.columns = means.columns.str.removeprefix(PROBABILITY)
    return rank_doubts(record.table("samples").iloc[means.index], means)


def doubted_by_audit(record: Record) -> np.ndarray:
    """For each answer, whether the audit doubts its label. That is the same for every method."""
    run = record.run
    if run["more_datasets"] and not run["test_dataset"]:  # It holds the audit of one set alone.
        return np.zeros(len(record.answers), bool)
    ids = [doubt["id"] for doubt in run["audit"].get("doubtful_labels") or ()]
    return record.answers["id"].isin(ids).to_numpy()
