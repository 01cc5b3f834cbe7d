"""The unlabelled samples on which each subject's features are centred. They are never scored."""

from dataclasses import replace

import numpy as np

from facefold.errors import UserError
from facefold.protocols.protocol import Fold, Manifest

REFERENCE = "centre.reference"  # The column of a manifest that marks them.


def draw_references(manifest: Manifest, count: int) -> np.ndarray:
    """Whether each row is one of its subject's `count` references.

    They are the first in the order of the images' hashes, which no label or file name can sway.
    """
    if "subject" not in manifest or manifest["subject"].isna().any():
        raise UserError(
            "centre_on needs to know who is in each sample: give a table with a `subject` column, "
            "or read it from the paths with --pattern '{subject}/{label}/*'."
        )
    usable = manifest.reset_index(drop=True).query("status == 'ok'")
    distinct = usable.sort_values("digest", kind="stable").drop_duplicates(["subject", "group"])
    by_subject = distinct.groupby("subject")
    sizes = by_subject.size()
    if sizes.min() <= count:
        raise UserError(
            f"centre_on: {count} needs more than {count} distinct samples of every subject, but "
            f"{sizes.idxmin()} has {sizes.min()}; lower it, or leave such subjects out."
        )
    return np.isin(np.arange(len(manifest)), by_subject.head(count).index)


def without_references(folds: list[Fold], manifest: Manifest) -> list[Fold]:
    """The folds, testing no reference and no copy of one."""
    if REFERENCE not in manifest:
        return folds
    groups = manifest["group"]
    scored = ~groups.isin(groups[manifest[REFERENCE]]).to_numpy()
    folds = [replace(fold, test=fold.test[scored[fold.test]]) for fold in folds]
    for fold in folds:
        if not len(fold.test):
            raise UserError(f"centre_on leaves fold {fold.name} no sample to test; lower it.")
    return folds
