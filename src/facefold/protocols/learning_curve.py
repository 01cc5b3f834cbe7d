"""One point of a learning curve: the tests of subject k-fold, after training on N subjects."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols import subject_kfold
from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import SPLIT_SEED, TooFewError, nest


def split(manifest: Manifest, count: int, subjects: int) -> Iterator[Fold]:
    names = manifest["subject"].to_numpy()
    for fold in subject_kfold.split(manifest, count):
        rows = np.sort(fold.development)
        # One order for every N, so that a larger training set holds each smaller one.
        order = np.random.default_rng(SPLIT_SEED).permutation(np.unique(names[rows]))
        if len(order) < subjects:
            raise TooFewError(f"fold {fold.name} has only {len(order)} subjects to train on")
        rows = rows[np.isin(names[rows], order[:subjects])]
        yield nest(fold.name, manifest, rows, fold.test, "subject")


def sizes(manifest: Manifest, count: int) -> list[int]:
    """2, 4, 8 and so on, and then as many subjects as every fold has."""
    most = min(
        manifest["subject"].iloc[fold.development].nunique()
        for fold in subject_kfold.split(manifest, count)
    )
    return [*(2**power for power in range(1, (most - 1).bit_length())), most]


PROTOCOL = Protocol(
    split,
    "Learning curve: the tests of subject k-fold, after training on only {N} subjects.",
    needs="subject",
    separates="subject",
    counts_folds=True,
)
