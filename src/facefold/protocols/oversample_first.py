"""The leak itself: copies are made first, and then land on both sides of the split."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols.balancing import oversample
from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import INNER_FOLDS, SPLIT_SEED, VALIDATION_PARTS, TooFewError


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    rng = np.random.default_rng(SPLIT_SEED)
    rows = rng.permutation(oversample(manifest["label"].to_numpy(), rng))
    test, development = np.split(rows, [len(rows) // 5])
    validation, train = np.split(development, [len(development) // VALIDATION_PARTS])
    if not len(validation):
        raise TooFewError(f"there are only {len(manifest)} samples")
    yield Fold("leaky", train, validation, test, np.arange(len(development)) % INNER_FOLDS)


PROTOCOL = Protocol(
    split, "Oversample first: classes are balanced by copying before the split, which leaks."
)
