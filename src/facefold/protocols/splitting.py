"""The steps that protocols share: dividing rows by class or by subject, and nesting a fold."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facefold.protocols.protocol import Fold, Manifest

SPLIT_SEED = 42  # Fixed, so that every method and every seed is tested on the same folds.
INNER_FOLDS = 3
VALIDATION_PARTS = 8  # A network validates on one such part of its fold's training data.


class TooFewError(Exception):
    pass


def official_split(manifest: Manifest) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows to train, validate and test on. Each may be empty."""
    split = manifest.reindex(columns=["split"])["split"]
    train, validation, test = (np.flatnonzero(split == s) for s in ("train", "validation", "test"))
    # AffectNet and AFEW have no test set, and their results are quoted on validation.
    return (train, validation, test) if len(test) else (train, test, validation)


def nest(
    name: str, manifest: Manifest, rows: np.ndarray, test: np.ndarray, by: str | None = None
) -> Fold:
    """Divide a fold's development `rows` as its `test` rows were set apart: by the values of the
    column `by`, or else within each class. Copies of test samples are left out."""
    groups = manifest["group"].to_numpy()
    rows = rows[~np.isin(groups[rows], groups[test])]
    if by:
        # One image filed under two subjects would cross the split, so only the first keeps it.
        owners = manifest[by].iloc[rows]
        rows = rows[(owners == owners.groupby(groups[rows]).transform("first")).to_numpy()]
        most = manifest[by].iloc[rows].nunique()
        if most < 2:
            raise TooFewError("it needs two people to train and validate on, beside those tested")
    else:
        most = _largest_class(manifest, rows)

    def divide(count: int) -> np.ndarray:
        count = max(2, min(count, most))
        return grouped(manifest, rows, count, by) if by else stratified(manifest, rows, count)

    validates, inner = divide(VALIDATION_PARTS) == 0, divide(INNER_FOLDS)
    inner = np.concatenate([inner[~validates], inner[validates]])
    return Fold(name, rows[~validates], rows[validates], test, inner)


def fixed_test(name: str, manifest: Manifest, train: np.ndarray, test: np.ndarray) -> Fold:
    """A test set that others chose is kept as it is; its leaks are counted, not removed."""
    by = None
    if "subject" in manifest and manifest["subject"].iloc[train].notna().all():
        trained, tested = (set(manifest["subject"].iloc[rows]) for rows in (train, test))
        if len(trained) > 1 and trained.isdisjoint(tested):
            by = "subject"
    return replace(nest(name, manifest, train, test[:0], by), test=test)


def stratified(manifest: Manifest, rows: np.ndarray, count: int) -> np.ndarray:
    """Each row's part. Copies follow their first; without copies, this is `StratifiedKFold`."""
    from sklearn.model_selection import StratifiedKFold

    if (largest := _largest_class(manifest, rows)) < count:
        raise TooFewError(
            f"{count} parts need {count} distinct samples of a class, but the largest has {largest}"
        )
    _, firsts, group = np.unique(
        manifest["group"].to_numpy()[rows], return_index=True, return_inverse=True
    )
    labels = manifest["label"].to_numpy()[rows[firsts]].astype(str)
    splitter = StratifiedKFold(count, shuffle=True, random_state=SPLIT_SEED)
    with warnings.catch_warnings():  # A rare class is merely absent from some parts.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return _numbered(splitter.split(labels, labels), len(labels))[group]


def grouped(manifest: Manifest, rows: np.ndarray, count: int, by: str) -> np.ndarray:
    """Each row's part, where rows with one value in the column `by` stay together."""
    from sklearn.model_selection import GroupKFold

    codes, names = manifest[by].iloc[rows].factorize(sort=True)
    if len(names) < count:
        raise TooFewError(f"{count} folds need {count} people, but there are {len(names)}")
    splitter = GroupKFold(count, shuffle=True, random_state=SPLIT_SEED)
    return _numbered(splitter.split(codes, groups=codes), len(rows))


def _largest_class(manifest: Manifest, rows: np.ndarray) -> int:
    distinct = manifest[["group", "label"]].iloc[rows].drop_duplicates("group")
    return int(distinct["label"].value_counts().max()) if len(rows) else 0


def _numbered(splits: Iterator[tuple[np.ndarray, np.ndarray]], length: int) -> np.ndarray:
    parts = np.empty(length, int)
    for part, (_, held_out) in enumerate(splits):
        parts[held_out] = part
    return parts
