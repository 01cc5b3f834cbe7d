"""Train on one data set or several, and test on another."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import fixed_test


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    """`manifest` joins the sets, with `split` saying which one is tested."""
    tested = (manifest["split"] == "test").to_numpy()
    yield fixed_test("cross", manifest, np.flatnonzero(~tested), np.flatnonzero(tested))


PROTOCOL = Protocol(
    split,
    "Cross-dataset: trained on one data set and tested on another, on the classes they share.",
)
