"""Stratified k-fold, in which a subject is on both sides."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import nest, stratified


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    rows = np.arange(len(manifest))
    parts = stratified(manifest, rows, count)
    for part in range(count):
        yield nest(str(part + 1), manifest, rows[parts != part], rows[parts == part])


PROTOCOL = Protocol(
    split,
    "K-fold: samples are dealt into folds at random, so a subject can be on both sides.",
    counts_folds=True,
)
