"""Whether a set's classes carry each other's names, as after a wrong table of codes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from facefold.auditing.shortcuts import FEWEST_A_CLASS, column_aucs
from facefold.duplicates import connected_groups
from facefold.labels import ordered

_SAMPLE_A_CLASS = 60
_LEAST_AUC, _LEAST_GAIN = 0.75, 0.15


def sample_of_classes(samples: pd.DataFrame) -> pd.DataFrame:
    keys = list(samples.columns.intersection(["split", "label"]))
    shuffled = samples.sample(frac=1, random_state=0).drop_duplicates(["group", *keys])
    return shuffled.groupby(keys).head(_SAMPLE_A_CLASS)


def permuted_classes(samples: pd.DataFrame, logits: pd.DataFrame) -> list[dict[str, Any]] | None:
    """In the whole set, or else in one split. None if the shipped model knows too few classes."""
    whole = _misnamed(samples["label"], logits)
    if whole is None:
        return None
    if whole or "split" not in samples:
        return [{**found, "split": None} for found in whole]
    return [
        {**found, "split": split}
        for split, labels in samples.groupby("split")["label"]
        for found in _misnamed(labels, logits) or ()
    ]


def _misnamed(labels: pd.Series, logits: pd.DataFrame) -> list[dict[str, Any]] | None:
    """Names are dealt out anew, one a class. An exchange counts if it fits far better."""
    sizes = labels.value_counts()
    classes = ordered(sizes.index[sizes >= FEWEST_A_CLASS])
    if len(logits.columns.intersection(classes)) < 2:
        return None
    labels = labels[labels.isin(classes)]
    scores = logits.loc[labels.index].sub(logits.loc[labels.index].mean(axis=1), axis=0)
    members = labels.to_numpy()[:, None] == np.array(classes, object)
    # A row a class, a column a name. One that the model lacks fits every class alike.
    fit = np.full((len(classes), len(classes)), _LEAST_AUC)
    for column, name in enumerate(classes):
        if name in scores:
            fit[:, column] = column_aucs(scores[[name]].to_numpy(), members)
    own, best = min_weight_full_bipartite_matching(csr_array(2 - fit))
    cycles = connected_groups(len(classes), own, best)
    is_known = np.isin(classes, scores.columns)

    found = []
    for cycle in np.unique(cycles):
        rows = own[cycles == cycle]
        new, old = fit[rows, best[rows]].mean(), fit[rows, rows].mean()
        # The standard error of that gain, were the model guessing.
        error = np.sqrt((1 / (6 * members.sum(0)[rows])).sum()) / len(rows)
        if new >= _LEAST_AUC and new - old >= max(_LEAST_GAIN, 3 * error):
            found += [
                {"label": classes[row], "looks_like": classes[best[row]]}
                for row in rows[is_known[best[rows]]]
            ]
    return found
