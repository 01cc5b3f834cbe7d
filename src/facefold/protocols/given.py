"""The folds that the user's table gives."""

from collections.abc import Iterator

import numpy as np

from facefold.errors import UserError
from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import TooFewError, fixed_test


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    names = manifest["fold"].fillna("").astype(str).to_numpy()
    # scikit-learn reads -1 as "never tested", and others as the name of a fold.
    unplaced = np.isin(names, ["", "-1"])
    if unplaced.any():
        raise UserError(
            f"{manifest['id'].iloc[unplaced.argmax()]} is in no fold; give every row one, or "
            "mark a single test set in a `split` column."
        )
    if len(set(names)) < 2:
        raise TooFewError("its `fold` column names only one fold")
    for name in sorted(set(names), key=lambda name: (len(name), name)):  # 2 comes before 10.
        tested = names == name
        yield fixed_test(name, manifest, np.flatnonzero(~tested), np.flatnonzero(tested))


PROTOCOL = Protocol(
    split, "Given folds: those of a table's `fold` column, kept as they are.", needs="fold"
)
