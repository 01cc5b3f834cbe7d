"""Leave one subject out."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import nest


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    rows = np.arange(len(manifest))
    subjects = manifest["subject"].to_numpy()
    for subject in np.unique(subjects):
        tested = subjects == subject
        yield nest(subject, manifest, rows[~tested], rows[tested], "subject")


PROTOCOL = Protocol(
    split,
    "Leave one subject out: each subject in turn is tested by a model trained on the others.",
    needs="subject",
    separates="subject",
)
