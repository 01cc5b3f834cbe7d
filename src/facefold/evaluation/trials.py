"""Judging settings for an estimator that trains in epochs, and remembering each trial."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from facefold.evaluation.cross_validation import Split
from facefold.files import read_json, value_digest, write_json
from facefold.models.acting import taken_settings
from facefold.models.estimator import DivergedError, Epoch, Estimator
from facefold.search.study import foreseeable, run_search

ShouldPrune = Callable[[float], bool]


@dataclass
class _History:
    """One trial's epochs so far."""

    epochs: int
    should_prune: ShouldPrune
    scores: list[float | None] = field(default_factory=list)  # None where it diverged.
    seconds: list[float] = field(default_factory=list)  # Since the trial began.
    is_over: bool = False

    def add(self, score: float | None, seconds: float) -> None:
        self.scores.append(score)
        self.seconds.append(seconds)
        self.is_over = score is None or len(self.scores) == self.epochs or self.should_prune(score)

    @property
    def value(self) -> float | None:
        scores = [score for score in self.scores if score is not None]
        return max(scores) if len(scores) == len(self.scores) else None


class Trials:
    """A search's objective. `memory` is a folder, particular to this data, code and seed, that
    holds each trial's scores: a search resumes where it stopped, and two that share a trial train
    it once."""

    def __init__(self, estimator: Estimator, split: Split, seed: int, memory: Path) -> None:
        self.estimator, self.split, self.seed, self.memory = estimator, split, seed, memory
        self.seconds: list[float] = []  # What each trial took when it was trained.

    def __call__(self, settings: dict[str, Any], should_prune: ShouldPrune) -> float | None:
        history = self._recall(settings, should_prune)
        if not history.is_over:
            self._train(settings, history)
        self.seconds.append(history.seconds[-1])
        return history.value

    def train_ahead(self, wanted: int | None) -> list[int]:
        """Replay the search from memory, and train only the trial numbered `wanted`.

        Any other that is not remembered is taken for a failure. Returns those of them whose
        settings this guess can foresee. A wrong guess costs time, and changes no result.
        """
        skipped: list[int] = []
        numbers = iter(range(2**31))

        def objective(settings: dict[str, Any], should_prune: ShouldPrune) -> float | None:
            number, history = next(numbers), self._recall(settings, should_prune)
            if not history.is_over and number != wanted:
                skipped.append(number)
                return None
            if not history.is_over:
                self._train(settings, history)
            return history.value

        search = self.estimator.recipe.search
        run_search(search, objective, self.seed)
        return foreseeable(search, skipped)

    def _recall(self, settings: dict[str, Any], should_prune: ShouldPrune) -> _History:
        """The remembered epochs, as far as this search lets the trial go."""
        history, path = _History(self._proxy(settings).epochs, should_prune), self._path(settings)
        for score, seconds in read_json(path) if path.exists() else []:
            if not history.is_over:
                history.add(score, seconds)
        return history

    def _train(self, settings: dict[str, Any], history: _History) -> None:
        """From the start. Epochs that another search saw before it pruned the trial repeat."""
        started = time.perf_counter()

        def on_epoch(epoch: Epoch) -> bool:
            if epoch["epoch"] > len(history.scores):
                history.add(epoch["validation_score"], time.perf_counter() - started)
            return history.is_over

        try:
            self._proxy(settings).fit(*self.split, self.seed, on_epoch)
        except DivergedError:
            history.add(None, time.perf_counter() - started)
        write_json(self._path(settings), list(zip(history.scores, history.seconds, strict=True)))

    def _proxy(self, settings: dict[str, Any]) -> Estimator:
        return self.estimator.with_settings(self.estimator.recipe.trial(settings))

    def _path(self, settings: dict[str, Any]) -> Path:
        return self.memory / f"{value_digest(taken_settings(self._proxy(settings)))}.json"
