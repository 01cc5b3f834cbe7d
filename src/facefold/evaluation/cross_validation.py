"""Judging settings for an estimator that takes no validation rows: by cross-validation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from facefold.models.estimator import Estimator
from facefold.models.subset import Subset

Split = tuple[Subset, Subset]  # To fit on, and to judge on.


class CrossValidation:
    def __init__(self, estimator: Estimator, splits: list[Split], seed: int) -> None:
        self.estimator, self.splits, self.seed = estimator, splits, seed
        # For each split, what was fitted on it, with its logits for the held-out rows.
        self._fitted: list[list[tuple[Estimator, np.ndarray]]] = [[] for _ in splits]

    def __call__(self, settings: dict[str, Any], should_prune: Callable[[float], bool]) -> float:
        """The search's objective: the mean accuracy on the held-out rows."""
        accuracies = [
            np.mean(logits.argmax(1) == held_out.targets)
            for logits, (_, held_out) in zip(self.logits(settings), self.splits, strict=True)
        ]
        return float(np.mean(accuracies))

    def logits(self, settings: dict[str, Any]) -> list[np.ndarray]:
        """Those of each split's held-out rows."""
        candidate = self.estimator.with_settings(settings)
        return [self._held_out(candidate, number) for number in range(len(self.splits))]

    def _held_out(self, candidate: Estimator, number: int) -> np.ndarray:
        for fitted, logits in self._fitted[number]:
            if fitted.recipe == candidate.recipe or fitted.equals_fit_of(candidate):
                return logits
        train, held_out = self.splits[number]
        fitted = type(candidate)(candidate.recipe, candidate.template).fit(train, None, self.seed)
        logits = fitted.logits(held_out.features, held_out.rows)
        self._fitted[number].append((fitted, logits))
        return logits
