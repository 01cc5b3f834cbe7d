"""What a protocol is, and the folds that it gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# One row a sample, with `label` and `group`, and perhaps `subject` and `split`. It is named by a
# string so that checking a protocol's name loads no pandas.
Manifest: TypeAlias = "pd.DataFrame"
OWN_SUBJECT = "subject.name"  # A column of a joint manifest: the subject as its own set names it.
SAME_FACES = "identity.shared"  # Another: the sets that seem to share people with its own.
CLUSTER = "identity.cluster"  # The group of look-alikes, which only cluster-kfold is given.


@dataclass(frozen=True)
class Fold:
    """One division of a data set, as row numbers of its manifest. The three parts share no row.

    A network is fitted on `train` and judged on `validation`. Other estimators are tuned by
    cross-validation over both, and then fitted on both. Where `inner` is None, the validation set
    is an official one, and no model is fitted on it.

    Attributes:
        name: What records call the fold.
        train, validation, test: Integer arrays of row numbers.
        inner: The inner fold of each row of `train` and then `validation`; -1 is never held out.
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

    def without_test(self) -> "Fold":
        """With its validation rows in the test's place, for developing a recipe."""
        return replace(self, test=self.validation, inner=None)


@dataclass(frozen=True)
class Protocol:
    # Takes a manifest and the number of folds, and then N if the protocol's name ends in one.
    split: Callable[..., Iterator[Fold]]
    description: str
    needs: str | None = None  # A column of the manifest.
    separates: str | None = None  # A column of which no value is on both sides of any split.
    counts_folds: bool = False  # Whether the number of folds changes it.
