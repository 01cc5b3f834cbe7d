"""Linear SVMs: in the dual from a shared Gram matrix, or in the primal for large sets."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from facefold.features import hog, lbp
from facefold.models.primal import fit_squared_hinge
from facefold.models.subset import Features, Subset
from facefold.protocols.balancing import oversample
from facefold.settings.recipe import Recipe

DUAL_LIMIT = 5000  # Samples. Beyond it the Gram matrix and libsvm's passes over it cost too much.
ABSENT = -1e3  # The score of a class that training lacked.
VOTE_LEAD = 1e-4


def uses_gram(features: Features) -> bool:
    return len(features) <= DUAL_LIMIT


def fit_svm(recipe: Recipe, train: Subset, seed: int) -> "LinearSVM":
    if recipe.training.balance == "oversample":
        train = train.take(oversample(train.targets, np.random.default_rng(seed)))
    weighted = recipe.training.balance == "weights"
    descriptor = recipe.input.descriptor
    if not uses_gram(train.features):
        costs = train.class_weights()[train.targets] if weighted else np.ones(len(train))
        weights, bias = fit_squared_hinge(train, recipe.model.C * costs)
        return PrimalSVM(descriptor, weights, bias)
    machine = SVC(
        C=recipe.model.C,
        kernel="precomputed",
        class_weight="balanced" if weighted else None,
        random_state=seed,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine.fit(train.features.gram[np.ix_(train.rows, train.rows)], train.targets)
    return DualSVM(descriptor, machine, train)


class LinearSVM:
    descriptor: str | None

    def holds_for(self, cost: float) -> bool:
        """Whether fitting again with this C is known to give the same machine."""
        return False

    def scores(self, features: Features, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def class_directions(self) -> np.ndarray:
        """(D, classes): the weights that speak for each class."""
        raise NotImplementedError

    def embed(self, features: Features, rows: np.ndarray) -> np.ndarray:
        return features.values[rows]

    def saliency(self, samples: Subset) -> np.ndarray | None:
        """The length of each class's weights in each block of the descriptor."""
        if self.descriptor not in ("hog", "lbp"):
            return None
        width = lbp.BINS if self.descriptor == "lbp" else hog.BLOCK**2 * hog.ORIENTATIONS
        directions = self.class_directions().T
        side = round((directions.shape[1] / width) ** 0.5)
        return np.linalg.norm(directions.reshape(-1, side, side, width), axis=-1)


@dataclass
class PrimalSVM(LinearSVM):
    """One machine a class, against the rest."""

    descriptor: str | None
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, features: Features, rows: np.ndarray) -> np.ndarray:
        return _project(features, rows, self.weights) + self.bias

    def class_directions(self) -> np.ndarray:
        return self.weights


class DualSVM(LinearSVM):
    """One machine for each pair of classes; the class that wins most duels is predicted."""

    def __init__(self, descriptor: str | None, machine: SVC, train: Subset) -> None:
        self.descriptor = descriptor
        self.features = train.features
        self.classes = train.classes
        self.support = train.rows[machine.support_]
        self.pairs = np.array(list(combinations(machine.classes_, 2)))

        # libsvm keeps, for each support vector, one coefficient for each rival of its class.
        owners = np.repeat(np.arange(len(machine.classes_)), machine.n_support_)
        self.coefficients = np.zeros((len(self.support), len(self.pairs)))
        for duel, (first, second) in enumerate(combinations(range(len(machine.classes_)), 2)):
            for owner, rival in ((first, second - 1), (second, first)):
                own = owners == owner
                self.coefficients[own, duel] = machine.dual_coef_[rival, own]
        self.bias = machine.intercept_
        # If no sample presses against C, the margin is hard, and a larger C changes nothing.
        hard = machine.class_weight is None and np.abs(machine.dual_coef_).max() < machine.C
        self.hard_from = machine.C if hard else np.inf
        if len(self.pairs) == 1:  # scikit-learn flips the sign for two classes.
            self.coefficients, self.bias = -self.coefficients, -self.bias

    def holds_for(self, cost: float) -> bool:
        return cost >= self.hard_from

    @cached_property
    def weights(self) -> np.ndarray:
        """(D, pairs)"""
        return self._combine(self.coefficients)

    def _combine(self, coefficients: np.ndarray) -> np.ndarray:
        chunks = self.features.chunks(self.support, 2**20)
        return reduce(np.add, (coefficients[place].T @ values for place, values in chunks)).T

    def scores(self, features: Features, rows: np.ndarray) -> np.ndarray:
        """Each class's margin in its hardest duel, which calibrates better than vote counts."""
        if features is self.features:
            margins = features.gram[np.ix_(rows, self.support)] @ self.coefficients + self.bias
        else:
            margins = _project(features, rows, self.weights) + self.bias
        duels = np.full((len(rows), self.classes, self.classes), np.inf)
        first, second = self.pairs.T
        duels[:, first, second], duels[:, second, first] = margins, -margins
        scores = duels.min(2)
        scores[np.isinf(scores)] = ABSENT
        # Where every class loses some duel, the vote still decides, as in libsvm.
        winners = self.pairs[np.arange(len(self.pairs)), (margins <= 0).astype(int)]
        votes = (winners[..., None] == np.arange(self.classes)).sum(1)
        scores[np.arange(len(rows)), votes.argmax(1)] = scores.max(1) + VOTE_LEAD
        return scores

    def class_directions(self) -> np.ndarray:
        sides = np.eye(self.classes)
        stakes = self.coefficients @ (sides[self.pairs[:, 0]] - sides[self.pairs[:, 1]])
        return self._combine(stakes.astype(np.float32))


def _project(features: Features, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.concatenate([values @ weights for _, values in features.chunks(rows)])
