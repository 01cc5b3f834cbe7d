"""Leave one subject out, but for N labelled samples of theirs, which are trained on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facefold.protocols import loso
from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import SPLIT_SEED, TooFewError


def split(manifest: Manifest, count: int, shown: int) -> Iterator[Fold]:
    groups = manifest["group"].to_numpy()
    for fold in loso.split(manifest, count):
        assert fold.inner is not None
        own = _one_class_after_another(manifest, fold.test)[:shown]
        test = fold.test[~np.isin(groups[fold.test], groups[own])]
        if not len(test):
            raise TooFewError(f"{fold.name} has no sample left to test on")
        inner = np.concatenate([np.full(len(own), -1), fold.inner])
        yield replace(fold, train=np.concatenate([own, fold.train]), test=test, inner=inner)


def _one_class_after_another(manifest: Manifest, rows: np.ndarray) -> np.ndarray:
    """Distinct samples at random, with one of each class before a second of any."""
    rows = np.random.default_rng(SPLIT_SEED).permutation(rows)
    rows = rows[~manifest["group"].iloc[rows].duplicated().to_numpy()]
    turns = manifest.iloc[rows].groupby("label").cumcount().to_numpy()
    return rows[turns.argsort(kind="stable")]


PROTOCOL = Protocol(
    split,
    "Adaptation: leave one subject out, but train on {N} labelled samples of theirs too.",
    needs="subject",
)
