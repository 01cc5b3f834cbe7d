"""K folds of whole subjects."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import grouped, nest


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    rows = np.arange(len(manifest))
    parts = grouped(manifest, rows, count, "subject")
    for part in range(count):
        yield nest(str(part + 1), manifest, rows[parts != part], rows[parts == part], "subject")


PROTOCOL = Protocol(
    split,
    "Subject k-fold: whole subjects are dealt into folds, so none is on both sides.",
    needs="subject",
    separates="subject",
    counts_folds=True,
)
