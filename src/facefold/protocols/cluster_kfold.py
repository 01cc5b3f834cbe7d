"""K folds of whole groups of look-alikes, for data without subjects."""

from collections.abc import Iterator

import numpy as np

from facefold.protocols.protocol import CLUSTER, Fold, Manifest, Protocol
from facefold.protocols.splitting import TooFewError, nest

USUAL_FOLDS = 5
FEWEST = 3  # Groups: one each to train, validate and test on.


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    """The usual five folds become three or four where there are no more groups."""
    sizes = manifest[CLUSTER].value_counts().sort_index().sort_values(kind="stable")
    if len(sizes) < FEWEST:
        people = "one person" if len(sizes) == 1 else "two people"
        raise TooFewError(
            f"the faces seem to be those of {people}, or too small to tell apart, and a score "
            f"on new faces needs {FEWEST} people"
        )
    if count > max(len(sizes), USUAL_FOLDS):
        raise TooFewError(f"{count} folds need {count} groups, but the faces form {len(sizes)}")
    # Groups differ in size, so each goes to the smallest fold so far, the largest first.
    totals, part_of = np.zeros(min(count, len(sizes))), {}
    for cluster, size in sizes[::-1].items():
        part_of[cluster] = part = totals.argmin()
        totals[part] += size
    rows, parts = np.arange(len(manifest)), manifest[CLUSTER].map(part_of).to_numpy()
    for number in range(len(totals)):
        fold = nest(
            str(number + 1), manifest, rows[parts != number], rows[parts == number], CLUSTER
        )
        _check_classes(manifest, fold)
        yield fold


def _check_classes(manifest: Manifest, fold: Fold) -> None:
    """Where look-alikes share a label, holding them out can leave nothing to learn."""
    labels = manifest["label"].where(manifest["status"] == "ok")
    assert fold.inner is not None
    fitted = [fold.development[fold.inner != part] for part in np.unique(fold.inner)]
    if any(labels.iloc[rows].nunique() < 2 for rows in (fold.train, *fitted)):
        raise TooFewError("with some look-alikes held out, only one class is left to train on")


PROTOCOL = Protocol(
    split,
    "Cluster k-fold: look-alikes are grouped by a face-recognition model, and whole groups are "
    "dealt into folds. It stands in for subject k-fold where subjects are unknown.",
    separates=CLUSTER,
    counts_folds=True,
)
