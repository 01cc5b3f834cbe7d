"""The test of a finished model: the official test set, or else every sample."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import official_split


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    train, validation, test = official_split(manifest)
    yield Fold("as-is", train[:0], validation, test if len(test) else np.arange(len(manifest)))


PROTOCOL = Protocol(split, "As is: a finished model takes the test, and nothing is trained.")
