"""Test each data set in turn, and train on the others."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import fixed_test


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    for name in manifest["dataset"].unique():
        tested = (manifest["dataset"] == name).to_numpy()
        yield fixed_test(name, manifest, np.flatnonzero(~tested), np.flatnonzero(tested))


PROTOCOL = Protocol(
    split,
    "Leave one data set out: each set in turn is tested by a model trained on the others.",
    needs="dataset",
)
