"""Protocols: functions from a manifest to folds. They see neither pixels nor models."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedKFold

from facefold.errors import UserError
from facefold.protocols.balancing import oversample

AS_IS = "as-is"  # For a finished model, so no recipe can ask for it.
SPLIT_SEED = 42  # Fixed, so that every method and every seed is tested on the same folds.
INNER_FOLDS = 3
VALIDATION_PARTS = 8  # A network validates on one such part of its fold's training data.
_LOSO_BUDGET = 100_000  # People times samples, up to which an SVM takes minutes under LOSO.


@dataclass(frozen=True)
class Fold:
    """Row numbers of a manifest.

    A network is fitted on `train` and judged on `validation`. An SVM is tuned by cross-validation
    over both, with `inner` numbering each row's inner fold, and then fitted on both. Where `inner`
    is None, the validation set is an official one, and no model is fitted on it.
    """

    name: str
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    inner: np.ndarray | None = None

    @property
    def development(self) -> np.ndarray:
        return np.concatenate([self.train, self.validation])

    @property
    def learned(self) -> np.ndarray:
        """The rows that a model may be fitted on."""
        return self.train if self.inner is None else self.development


def make_folds(protocol: str, manifest: pd.DataFrame, count: int = 5) -> list[Fold]:
    """`manifest` has `label` and `group`, and may have `subject` and `split`."""
    if protocol in ("loso", "subject-kfold") and "subject" not in manifest:
        raise UserError(
            f"{protocol} needs to know who is in each sample: give a table with a `subject` "
            "column, or read it from the paths with --pattern '{subject}/{label}/*'."
        )
    try:
        return list(_PROTOCOLS[protocol](manifest, count))
    except _TooFewError as error:
        raise UserError(
            f"Too little data for {protocol}: {error}; add samples, or choose another protocol."
        ) from None


def official_split(manifest: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows to train, validate and test on. Each may be empty."""
    split = manifest.reindex(columns=["split"])["split"]
    train, validation, test = (np.flatnonzero(split == s) for s in ("train", "validation", "test"))
    # AffectNet and AFEW have no test set, and their results are quoted on validation.
    return (train, validation, test) if len(test) else (train, test, validation)


def without_test(fold: Fold) -> Fold:
    """The fold with its validation rows in the test's place, for developing a recipe."""
    return replace(fold, test=fold.validation, inner=None)


def default_protocols(manifest: pd.DataFrame, cheap: bool) -> list[str]:
    """Known faces beside new ones where people are known; `cheap` methods can afford LOSO."""
    people = manifest["subject"].nunique() if "subject" in manifest else 0
    known = ["holdout"] if "split" in manifest or not cheap else ["holdout", "kfold"]
    if people < 5:
        return [*known, "loso"] if people >= 3 else known
    affordable = cheap and people * len(manifest) <= _LOSO_BUDGET
    # Every method takes subject-kfold, so that all can be ranked on one test.
    return [*known, "subject-kfold", *(["loso"] if affordable else [])]


class _TooFewError(Exception):
    pass


def _holdout(manifest: pd.DataFrame, count: int) -> Iterator[Fold]:
    if "split" not in manifest:
        rows = np.arange(len(manifest))
        tested = _stratified(manifest, rows, 5) == 0
        yield _nest("holdout", manifest, rows[~tested], rows[tested], by_person=False)
        return
    train, validation, test = official_split(manifest)
    if not len(train) or not len(test):
        raise UserError("The `split` column needs rows marked train, and rows marked test.")
    if len(validation):
        yield Fold("holdout", train, validation, test)
    else:
        yield _fixed_test("holdout", manifest, train, test)


def _as_is(manifest: pd.DataFrame, count: int) -> Iterator[Fold]:
    """Nothing trains. The test is that of `holdout` if there is an official one, or else all."""
    train, validation, test = official_split(manifest)
    yield Fold(AS_IS, train[:0], validation, test if len(test) else np.arange(len(manifest)))


def _cross_dataset(manifest: pd.DataFrame, count: int) -> Iterator[Fold]:
    """`manifest` joins two sets, with `split` saying which one is tested."""
    tested = (manifest["split"] == "test").to_numpy()
    yield _fixed_test("cross", manifest, np.flatnonzero(~tested), np.flatnonzero(tested))


def _kfold(manifest: pd.DataFrame, count: int) -> Iterator[Fold]:
    rows = np.arange(len(manifest))
    parts = _stratified(manifest, rows, count)
    for part in range(count):
        yield _nest(str(part + 1), manifest, rows[parts != part], rows[parts == part], False)


def _subject_kfold(manifest: pd.DataFrame, count: int) -> Iterator[Fold]:
    rows = np.arange(len(manifest))
    parts = _by_person(manifest, rows, count)
    for part in range(count):
        yield _nest(str(part + 1), manifest, rows[parts != part], rows[parts == part], True)


def _loso(manifest: pd.DataFrame, count: int) -> Iterator[Fold]:
    rows = np.arange(len(manifest))
    subjects = manifest["subject"].to_numpy()
    for subject in np.unique(subjects):
        tested = subjects == subject
        yield _nest(subject, manifest, rows[~tested], rows[tested], True)


def _oversample_first(manifest: pd.DataFrame, count: int) -> Iterator[Fold]:
    """The leak itself: copies are made first, and then land on both sides of the split."""
    rng = np.random.default_rng(SPLIT_SEED)
    rows = rng.permutation(oversample(manifest["label"].to_numpy(), rng))
    test, development = np.split(rows, [len(rows) // 5])
    validation, train = np.split(development, [len(development) // VALIDATION_PARTS])
    if not len(validation):
        raise _TooFewError(f"there are only {len(manifest)} samples")
    yield Fold("leaky", train, validation, test, np.arange(len(development)) % INNER_FOLDS)


def _fixed_test(name: str, manifest: pd.DataFrame, train: np.ndarray, test: np.ndarray) -> Fold:
    """A test set that others chose is kept as it is; its leaks are counted, not removed."""
    by_person = False
    if "subject" in manifest:
        people, tested = (set(manifest["subject"].iloc[rows].dropna()) for rows in (train, test))
        by_person = len(people) > 1 and not people & tested
    return replace(_nest(name, manifest, train, test[:0], by_person), test=test)


def _nest(
    name: str, manifest: pd.DataFrame, rows: np.ndarray, test: np.ndarray, by_person: bool
) -> Fold:
    """Divide a fold's development `rows` by the same rule that set its `test` rows apart."""
    groups = manifest["group"].to_numpy()
    rows = rows[~np.isin(groups[rows], groups[test])]
    if by_person:
        # One picture filed under two people would cross the split, so only the first keeps it.
        subjects = manifest["subject"].iloc[rows]
        rows = rows[(subjects == subjects.groupby(groups[rows]).transform("first")).to_numpy()]
        divide, most = _by_person, manifest["subject"].iloc[rows].nunique()
        if most < 2:
            raise _TooFewError("it needs two people to train and validate on, beside those tested")
    else:
        divide, most = _stratified, _largest_class(manifest, rows)
    validates = divide(manifest, rows, max(2, min(VALIDATION_PARTS, most))) == 0
    inner = divide(manifest, rows, max(2, min(INNER_FOLDS, most)))
    inner = np.concatenate([inner[~validates], inner[validates]])
    return Fold(name, rows[~validates], rows[validates], test, inner)


def _largest_class(manifest: pd.DataFrame, rows: np.ndarray) -> int:
    distinct = manifest[["group", "label"]].iloc[rows].drop_duplicates("group")
    return int(distinct["label"].value_counts().max()) if len(rows) else 0


def _stratified(manifest: pd.DataFrame, rows: np.ndarray, count: int) -> np.ndarray:
    """Each row's part. Copies follow their first; without copies, this is `StratifiedKFold`."""
    if (largest := _largest_class(manifest, rows)) < count:
        raise _TooFewError(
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


def _by_person(manifest: pd.DataFrame, rows: np.ndarray, count: int) -> np.ndarray:
    people, names = pd.factorize(manifest["subject"].iloc[rows], sort=True)
    if len(names) < count:
        raise _TooFewError(f"{count} folds need {count} people, but there are {len(names)}")
    splitter = GroupKFold(count, shuffle=True, random_state=SPLIT_SEED)
    return _numbered(splitter.split(people, groups=people), len(rows))


def _numbered(splits: Iterator[tuple[np.ndarray, np.ndarray]], length: int) -> np.ndarray:
    parts = np.empty(length, int)
    for part, (_, held_out) in enumerate(splits):
        parts[held_out] = part
    return parts


_PROTOCOLS: dict[str, Callable[[pd.DataFrame, int], Iterator[Fold]]] = {
    "holdout": _holdout,
    AS_IS: _as_is,
    "kfold": _kfold,
    "subject-kfold": _subject_kfold,
    "loso": _loso,
    "cross-dataset": _cross_dataset,
    "oversample-first": _oversample_first,
}
