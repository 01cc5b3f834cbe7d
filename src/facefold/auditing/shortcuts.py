"""Shortcuts: whether the label can be told without the expression."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from facefold.auditing.cues import Cue, measure_cues
from facefold.auditing.units import held_together
from facefold.datasets.store import Dataset
from facefold.labels import ordered

MOST_SAMPLES, FEWEST_A_CLASS = 1400, 5
PERMUTATIONS = 299
_FEWEST_TAKES = 20  # With fewer, some shuffle would give the true labels back.


def find_shortcuts(
    data: Dataset, manifest: pd.DataFrame, people: pd.Series | None
) -> list[dict[str, Any]]:
    """Each cue that tells some class from the rest, the strongest first.

    `manifest` has near-duplicates in one `group`. A sample is judged by other `people`'s.
    """
    rows = _balanced_rows(manifest)
    labels = manifest["label"].iloc[rows]
    classes = ordered(labels.unique())
    if len(classes) < 2:
        return []
    codes = pd.Index(classes).get_indexer(labels)
    units = held_together(manifest, people, _FEWEST_TAKES)[rows]
    found = [_test(cue, codes, units, classes) for cue in measure_cues(data, rows)]
    return sorted(filter(None, found), key=lambda shortcut: -shortcut["auc"])


def _balanced_rows(manifest: pd.DataFrame) -> np.ndarray:
    """A random few of each class. Near-duplicates with one label count once."""
    usable = manifest[manifest["status"] == "ok"].sample(frac=1, random_state=0)
    usable = usable.drop_duplicates(["group", "label"])
    sizes = usable["label"].value_counts()
    classes = sizes.index[sizes >= FEWEST_A_CLASS][: MOST_SAMPLES // FEWEST_A_CLASS]
    usable = usable[usable["label"].isin(classes)]
    return np.sort(usable.groupby("label").head(MOST_SAMPLES // max(1, len(classes))).index)


def _test(
    cue: Cue, codes: np.ndarray, units: np.ndarray, classes: list[str]
) -> dict[str, Any] | None:
    count = max(1, len(codes) // len(classes) // 3)
    graphs = [_neighbours(view, units, count) for view in cue.views if _varies(view)]
    if not graphs:
        return None
    aucs = _best_aucs(graphs, codes[None])[0]
    if aucs.max() < cue.least_auc:
        return None
    # The best of all classes and views on each shuffle, as the best of them is what is reported.
    by_chance = _best_aucs(graphs, _shuffled(codes, units)).max()
    told = (aucs >= cue.least_auc) & (aucs > by_chance)
    if not told.any():
        return None
    return {
        "cue": cue.name,
        "classes": [classes[code] for code in np.argsort(-aucs, kind="stable") if told[code]],
        "auc": round(float(aucs.max()), 3),
        "shuffled_auc": round(float(by_chance), 3),
        "n": len(codes),
    }


def _varies(view: np.ndarray) -> bool:
    return bool(np.isfinite(view).all() and np.ptp(view, axis=0).any())


def _neighbours(view: np.ndarray, units: np.ndarray, count: int) -> np.ndarray:
    """bool (n, n): each sample's nearest `count` in other units, and all that tie with them."""
    scaled = view / np.where(np.ptp(view, axis=0) > 0, view.std(0), 1)
    apart = units[:, None] != units
    distances = np.where(apart, cdist(scaled, scaled, "sqeuclidean"), np.inf)
    reach = np.partition(distances, count - 1, axis=1)[:, count - 1]
    return (distances <= reach[:, None]) & apart


def _best_aucs(graphs: list[np.ndarray], labellings: np.ndarray) -> np.ndarray:
    """(labellings, classes): how well a class's share among the neighbours tells it."""
    members = labellings.T[:, :, None] == np.arange(labellings.max() + 1)
    columns = members.reshape(len(members), -1)
    aucs = []
    for graph in graphs:
        votes = graph.astype(np.float32) @ columns.astype(np.float32)
        aucs.append(column_aucs(votes / graph.sum(1, keepdims=True).clip(1), columns))
    return np.max(aucs, axis=0).reshape(members.shape[1:])


def _shuffled(codes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """(PERMUTATIONS, n). A unit's samples of one class move together: they may be one take."""
    takes, take_of = np.unique(np.column_stack([units, codes]), axis=0, return_inverse=True)
    labellings = np.tile(takes[:, 1], (PERMUTATIONS, 1))
    return np.random.default_rng(0).permuted(labellings, axis=1)[:, take_of]


def column_aucs(scores: np.ndarray, members: np.ndarray) -> np.ndarray:
    """For each column, the chance that a member scores above a sample that is none."""
    count, width = members.shape
    # Each column is moved clear above the last, so that one sort ranks them all.
    moved = scores.T + (float(np.ptp(scores)) + 1) * np.arange(width)[:, None]
    ascending, own = np.sort(moved, axis=1).ravel(), moved[members.T]
    column = np.nonzero(members.T)[0]
    below = (ascending.searchsorted(own) + ascending.searchsorted(own, "right")) / 2
    inside = members.sum(0)
    wins = np.bincount(column, below - count * column, width) - inside**2 / 2
    return wins / (inside * (count - inside))
