"""One test set: the official one, or else a fifth of each class."""

from collections.abc import Iterator

import numpy as np

from facefold.errors import UserError
from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitting import fixed_test, nest, official_split, stratified


def split(manifest: Manifest, count: int) -> Iterator[Fold]:
    if "split" not in manifest:
        rows = np.arange(len(manifest))
        tested = stratified(manifest, rows, 5) == 0
        yield nest("holdout", manifest, rows[~tested], rows[tested])
        return
    train, validation, test = official_split(manifest)
    if not len(train) or not len(test):
        raise UserError("The `split` column needs rows marked train, and rows marked test.")
    if len(validation):
        yield Fold("holdout", train, validation, test)
    else:
        yield fixed_test("holdout", manifest, train, test)


PROTOCOL = Protocol(split, "Holdout: the official split, or else a fifth of each class is tested.")
