"""The contract that every kind of model meets. Nothing outside `models` asks which kind it has.

An adapter's module loads quickly, since checking a recipe imports it: heavy libraries are
imported by the methods that need them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from facefold.errors import UserError
from facefold.models.own import load_class, was_loaded
from facefold.models.subset import Features, Subset
from facefold.settings.recipe import Recipe
from facefold.spinning import spinning_only_when_idle

if TYPE_CHECKING:
    import onnx

ABSENT = -1e3  # The logit of a class that training lacked.
LEAD = 1e-4  # Puts a model's own answer ahead, where its scores alone would give another.

# `epoch` from 1, `train_loss`, `validation_loss`, `validation_accuracy`, and `validation_score`:
# the metric that picks the epoch, of which more is better.
Epoch = dict[str, float]
OnEpoch = Callable[[Epoch], bool | None]  # Stops the training by returning True.

_BY_NAME = "model.class"
_LARGE_SET = 2000  # Samples.


class DivergedError(UserError):
    """The loss is no longer a number."""


class Estimator(ABC):
    """A recipe's model: `fit` on a fold's training and validation rows, then `predict_proba`.

    An unfitted estimator can be pickled, and is never changed by another's fit.
    """

    # Whether `fit` uses the validation rows, to pick an epoch. If not, the estimator is tuned by
    # cross-validation on the training and validation rows together, and then fitted on both.
    validates: ClassVar[bool] = False
    # Whether several fits can share a process, as threads. Seeding torch rules that out.
    shares_process: ClassVar[bool] = False
    takes_vectors: ClassVar[bool] = False  # A descriptor (N, D), in place of images.
    libraries: tuple[str, ...] = ()  # Distributions whose versions decide a fit.

    def __init__(self, recipe: Recipe, template: Any = None) -> None:
        """`template` is the class or object that `model.class` names, or that Python passed."""
        self.recipe, self.template = recipe, template
        self.temperature = 1.0

    def __getstate__(self) -> dict[str, Any]:
        """Another process finds a class of the workspace by its name, as this one did."""
        is_named = was_loaded(self.recipe.model.class_, self.template)
        return {**vars(self), "template": _BY_NAME if is_named else self.template}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self.template, str) and self.template == _BY_NAME:
            self.template = load_class(str(self.recipe.model.class_))

    # Before fitting

    @abstractmethod
    def acts(self, setting: str, clips: bool) -> bool:
        """Whether a dotted key of `model` or `training` can change this recipe's result."""

    @classmethod
    @abstractmethod
    def takes(cls, setting: str) -> bool:
        """Whether it can do so in any recipe with this kind of model."""

    def check(self) -> None:  # noqa: B027
        """Refuse, before any face is cropped, a recipe that it could not fit."""

    @property
    def labels(self) -> list[str] | None:
        """The classes of a finished model, which learns nothing. None for any other."""
        return None

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """A new, unfitted estimator."""
        return type(self)(self.recipe.changed(changes), self.template)

    def for_size(self, samples: int) -> Self:
        """With any choice made that depends on the number of training samples."""
        return self

    def prepare(self, features: Features) -> None:  # noqa: B027
        """Work that all fits on `features` share. It sees no label."""

    @property
    def epochs(self) -> int:
        """How often `fit` calls `on_epoch` at most."""
        return 0

    @property
    def devices(self) -> int:
        """The processes of one fit, each of which takes a GPU if there is one. 0 needs no GPU."""
        return 0

    def device(self) -> str:
        """Where a fit in this process would run: `cpu`, or `cuda (NAME, bfloat16)`."""
        return "cpu"

    def blas_threads(self, count: int, samples: int) -> int:
        """Of a fit's `count`. OpenBLAS's always spin, so on busy cores each product waits for a
        turn of the scheduler. Only large ones are worth that."""
        return count if samples >= _LARGE_SET else 1

    def limit_threads(self, count: int) -> AbstractContextManager[None]:
        """What `threadpoolctl` leaves undone for a fit on `count` threads."""
        return spinning_only_when_idle(count)

    @abstractmethod
    def fit(
        self,
        train: Subset,
        validation: Subset | None,
        seed: int,
        on_epoch: OnEpoch = lambda epoch: None,
        checkpoint: Path | None = None,
    ) -> Self:
        """`validation` is given if it `validates`. It goes on from `checkpoint` if that exists."""

    # After fitting

    @abstractmethod
    def logits(self, features: Features, rows: np.ndarray) -> np.ndarray:
        """(n, classes) for one row or more. The largest is the prediction."""

    def predict_proba(self, features: Features, rows: np.ndarray) -> np.ndarray:
        """(n, classes), each row summing to 1."""
        scaled = self.logits(features, rows).astype(float) / self.temperature
        odds = np.exp(scaled - scaled.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    @property
    def calibrated(self) -> bool:
        """Whether its probabilities are its own, so that no temperature is to be fitted."""
        return False

    @property
    def curve(self) -> list[Epoch]:
        return []

    @property
    def ran(self) -> dict[str, Any]:
        """What it decided by itself, for the record."""
        return {}

    def equals_fit_of(self, other: "Estimator") -> bool:
        """Whether fitting `other` on the same rows is known to give this very model."""
        return False

    # Optional abilities

    def embed(self, features: Features, rows: np.ndarray) -> np.ndarray | None:
        """(n, D): the representation that it decides on."""
        return None

    def saliency(self, samples: Subset) -> np.ndarray | None:
        """(classes, h, w): where in the face each class's evidence lies."""
        return None

    def weights(self) -> dict[str, np.ndarray] | None:
        """Named arrays, for a record's `weights-SEED.safetensors`."""
        return None

    def load_weights(self, path: Path, train: Subset) -> Self:
        """Fitted, as when `weights` was called. `train` is what it was fitted on."""
        raise NotImplementedError

    def to_onnx(self, example: np.ndarray) -> "onnx.ModelProto":
        """A graph from any number of rows like those of `example` to their `logits`."""
        name = self.recipe.model.class_ or self.recipe.model.name
        raise UserError(f"{name} cannot be written as ONNX, so it cannot be exported.")
