"""Folds from a scikit-learn splitter, which are kept as it gives them."""

import warnings
from typing import Any

import numpy as np

from facefold.errors import UserError
from facefold.protocols.protocol import Fold, Manifest
from facefold.protocols.splitting import fixed_test


def folds_of(splitter: Any, manifest: Manifest) -> list[Fold]:
    """The splitter gets the manifest as X, the labels as y, and the subjects as groups."""
    name = type(splitter).__name__
    subjects = manifest["subject"].to_numpy() if "subject" in manifest else None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = list(splitter.split(manifest, manifest["label"].to_numpy(), subjects))
    except ValueError as error:
        cure = "" if "subject" in manifest else " The data has no subjects to group by."
        raise UserError(f"{name} cannot split the data: {error}{cure}") from None
    folds = []
    for number, (train, test) in enumerate(splits, 1):
        if not len(test) or np.isin(test, train).any():
            raise UserError(f"Split {number} of {name} tests no row, or one that it trains on.")
        folds.append(fixed_test(str(number), manifest, np.asarray(train), np.asarray(test)))
    if not folds:
        raise UserError(f"{name} gave no split.")
    tested = np.concatenate([fold.test for fold in folds])
    if subjects is None and len(np.unique(tested)) < len(tested):
        raise UserError(
            f"{name} tests samples more than once, which would make the interval too narrow "
            "where subjects are unknown; use a splitter that tests each once."
        )
    return folds
