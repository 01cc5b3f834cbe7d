"""Linear SVMs: libsvm on a Gram matrix that all folds share, or a primal solver for large sets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from facefold.features.descriptors import DESCRIPTORS
from facefold.models.estimator import ABSENT, LEAD, Estimator, OnEpoch
from facefold.models.subset import Features, Subset

if TYPE_CHECKING:
    import onnx

# Training samples. Beyond it, the Gram matrix and libsvm's passes over it cost too much.
_THREADS = ContextVar("threads", default=1)  # Of the fit that this thread runs.
LIBSVM_LIMIT = 5000
_SHARED_LIMIT = 8000  # Samples of a whole set, up to which one Gram matrix serves all its folds.
PROBLEMS = {
    "libsvm": {"loss": "hinge", "multiclass": "one against one"},
    "primal": {"loss": "squared hinge", "multiclass": "one against the rest"},
}


class SVM(Estimator):
    shares_process = True  # libsvm and BLAS release the GIL, and threads share the Gram matrix.
    takes_vectors = True
    libraries = ("numpy", "scipy", "scikit-learn")

    _machine: "_OneAgainstOne | _OneAgainstRest"

    @classmethod
    def takes(cls, setting: str) -> bool:
        return setting in ("model.name", "model.C", "model.solver", "training.balance")

    def acts(self, setting: str, clips: bool) -> bool:
        return self.takes(setting)

    def for_size(self, samples: int) -> Self:
        if self.recipe.model.solver != "auto":
            return self
        return self.with_settings(
            {"model.solver": "primal" if samples > LIBSVM_LIMIT else "libsvm"}
        )

    def blas_threads(self, count: int, samples: int) -> int:
        return 1  # The Gram matrix is prepared, and the primal solver has threads of its own.

    @contextmanager
    def limit_threads(self, count: int) -> Iterator[None]:
        token = _THREADS.set(count)
        try:
            yield
        finally:
            _THREADS.reset(token)

    def prepare(self, features: Features) -> None:
        if self.recipe.model.solver == "libsvm" and len(features) <= _SHARED_LIMIT:
            features.share_gram()

    def fit(
        self,
        train: Subset,
        validation: Subset | None,
        seed: int,
        on_epoch: OnEpoch = lambda epoch: None,
        checkpoint: Path | None = None,
    ) -> Self:
        self.recipe = self.for_size(len(train)).recipe
        model, balance = self.recipe.model, self.recipe.training.balance
        if balance == "oversample":
            train = train.oversampled(seed)
        machine = _OneAgainstOne if model.solver == "libsvm" else _OneAgainstRest
        self._machine = machine(train, model.C, balance == "weights")
        return self

    def logits(self, features: Features, rows: np.ndarray) -> np.ndarray:
        return self._machine.decide(np.asarray, np, self._machine.margins(features, rows))

    @property
    def ran(self) -> dict[str, Any]:
        return {"solver": self.recipe.model.solver, **PROBLEMS[self.recipe.model.solver]}

    def equals_fit_of(self, other: Estimator) -> bool:
        """If no sample presses against C, the margin is hard, and a larger C changes nothing."""
        ours, theirs = self.recipe, other.recipe
        alike = (ours.training, ours.model.solver) == (theirs.training, theirs.model.solver)
        return alike and self._machine.is_hard and theirs.model.C >= ours.model.C

    def embed(self, features: Features, rows: np.ndarray) -> np.ndarray:
        return features.values[rows]

    def saliency(self, samples: Subset) -> np.ndarray | None:
        """The length of each class's weights in each block of the descriptor."""
        descriptor = DESCRIPTORS.get(self.recipe.input.descriptor or "")
        if descriptor is None or descriptor.block is None:
            return None
        directions = self._machine.class_directions().T
        side = round((directions.shape[1] / descriptor.block) ** 0.5)
        return np.linalg.norm(directions.reshape(-1, side, side, descriptor.block), axis=-1)

    def to_onnx(self, example: np.ndarray) -> "onnx.ModelProto":
        import torch

        from facefold.networks.onnx import to_onnx

        machine = self._machine
        weights = machine.weights()

        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(array.astype(np.float32))

        class Graph(torch.nn.Module):
            def forward(self, values: torch.Tensor) -> torch.Tensor:
                margins = values @ tensor(weights) + tensor(machine.bias)
                return machine.decide(tensor, torch, margins)

        return to_onnx(Graph(), example)


class _OneAgainstRest:
    is_hard = False

    def __init__(self, train: Subset, cost: float, weighted: bool) -> None:
        from facefold.models.primal import fit_squared_hinge

        costs = train.class_weights()[train.targets] if weighted else np.ones(len(train))
        self._weights, self.bias = fit_squared_hinge(train, cost * costs, _THREADS.get())

    def weights(self) -> np.ndarray:
        return self._weights

    class_directions = weights

    def margins(self, features: Features, rows: np.ndarray) -> np.ndarray:
        return _project(features, rows, self._weights) + self.bias

    def decide(self, array: Callable[[np.ndarray], Any], library: Any, margins: Any) -> Any:
        return margins


class _OneAgainstOne:
    """One machine for each pair of classes; the class with the most votes is predicted."""

    def __init__(self, train: Subset, cost: float, weighted: bool) -> None:
        from sklearn import config_context
        from sklearn.svm import SVC

        balance = "balanced" if weighted else None
        svc = SVC(C=cost, kernel="precomputed", class_weight=balance, random_state=0)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svc.fit(train.features.products(train.rows, train.rows), train.targets)
        self.features, self.classes = train.features, train.classes
        self.support = train.rows[svc.support_]
        self.pairs = np.array(list(combinations(svc.classes_, 2)))
        self.is_hard = not weighted and np.abs(svc.dual_coef_).max() < cost
        # libsvm keeps, for each support vector, one coefficient for each rival of its class.
        owners = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
        self.coefficients = np.zeros((len(self.support), len(self.pairs)))
        for pair, (first, second) in enumerate(combinations(range(len(svc.classes_)), 2)):
            for owner, rival in ((first, second - 1), (second, first)):
                self.coefficients[owners == owner, pair] = svc.dual_coef_[rival, owners == owner]
        self.bias = svc.intercept_
        if len(self.pairs) == 1:  # scikit-learn flips the sign for two classes.
            self.coefficients, self.bias = -self.coefficients, -self.bias
        self._weights: np.ndarray | None = None

    def weights(self) -> np.ndarray:
        """(D, pairs)"""
        if self._weights is None:
            self._weights = self._combine(self.coefficients)
        return self._weights

    def class_directions(self) -> np.ndarray:
        """(D, classes): the weights that speak for each class."""
        sides = np.eye(self.classes)
        stakes = self.coefficients @ (sides[self.pairs[:, 0]] - sides[self.pairs[:, 1]])
        return self._combine(stakes.astype(np.float32))

    def margins(self, features: Features, rows: np.ndarray) -> np.ndarray:
        if features is self.features and features.gram is not None:
            return features.products(rows, self.support) @ self.coefficients + self.bias
        return _project(features, rows, self.weights()) + self.bias

    def decide(self, array: Callable[[np.ndarray], Any], library: Any, margins: Any) -> Any:
        """Each class's margin against its hardest rival, which calibrates better than votes.

        `library` is NumPy, or torch for export, and `array` makes one of its arrays.
        """
        count, (first, second) = self.classes, self.pairs.T
        pair_of, sign = np.zeros((2, count, count), int)
        pair_of[first, second] = pair_of[second, first] = np.arange(len(self.pairs))
        sign[first, second], sign[second, first] = 1, -1
        # A pair that was never fitted is not a class's hardest, unless the class has no other.
        unfitted = np.where(sign.any(1, keepdims=True), -ABSENT, ABSENT) * (sign == 0)
        table = margins[:, pair_of.ravel().tolist()].reshape(-1, count, count) * array(sign)
        votes = (table > 0).sum(2)
        scores = library.amin(table + array(unfitted), 2)
        # Where every class loses to some rival, the vote still decides, as in libsvm.
        elected = library.arange(count) == library.argmax(votes, 1)[:, None]
        return library.where(elected, library.amax(scores, 1)[:, None] + LEAD, scores)

    def _combine(self, coefficients: np.ndarray) -> np.ndarray:
        chunks = self.features.chunks(self.support, 2**20)
        return reduce(np.add, (coefficients[place].T @ values for place, values in chunks)).T


def _project(features: Features, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.concatenate([values @ weights for _, values in features.chunks(rows)])
