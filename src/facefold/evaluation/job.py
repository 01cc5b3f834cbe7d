"""One fold under one seed: the unit of work that runs in parallel, and that a rerun skips."""

import json
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from facefold.errors import UserError
from facefold.evaluation.tuning import Fit, rehearse_search, tune_network, tune_svm
from facefold.files import atomic, write_json
from facefold.models.subset import Classifier, Features, Subset
from facefold.settings.recipe import Recipe

_SALIENCY_FRAMES = 256


@dataclass(frozen=True)
class Questions:
    """What the fitted model is asked. There is no label here."""

    features: Features
    rows: np.ndarray
    stress: dict[str, Features]  # Changed copies of some of the samples, by condition.
    stress_rows: np.ndarray
    embed_rows: np.ndarray  # Rows of the training set's features to return embeddings for.


@dataclass(frozen=True)
class Answers:
    info: dict[str, Any]
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    seed: int
    fold: str
    classes: list[str]
    development: Subset  # Training rows, then validation rows.
    training_count: int
    inner: np.ndarray | None
    questions: Questions
    threads: int
    folder: Path
    trial_memory: Path
    keep_weights: bool

    @property
    def live_curve(self) -> Path:
        return self.folder / "curve.json"

    @property
    def weights(self) -> Path:
        return self.folder / f"weights-{self.seed}.safetensors"

    @property
    def result(self) -> Path:
        return self.folder / "answers.npz"

    def run(self) -> Answers:
        if not self.result.exists():
            with self.own_threads():
                answers = self._answer()
            arrays: dict[str, Any] = {"info": json.dumps(answers.info), **answers.arrays}
            with atomic(self.result) as draft:
                np.savez(draft, **arrays)
        with np.load(self.result) as stored:
            arrays = dict(stored)
        return Answers(json.loads(arrays.pop("info").item()), arrays)

    @property
    def trains_trials(self) -> bool:
        return not self.recipe.model.is_svm and self.recipe.search.sampler != "none"

    def rehearse(self, trial: int | None = None) -> list[int]:
        """Train one trial ahead of the fit. Returns those that could be trained now."""
        with self.own_threads():
            split = self._split(self._trains)
            return rehearse_search(self.recipe, split, self.seed, self.trial_memory, trial)

    @property
    def _trains(self) -> np.ndarray:
        return np.arange(len(self.development)) < self.training_count

    def own_threads(self) -> AbstractContextManager[None]:
        if self.recipe.model.is_svm:  # These share one process, whose limit the runner sets.
            return nullcontext()
        from facefold.networks.hardware import torch_threads

        return torch_threads(self.threads)

    def _answer(self) -> Answers:
        started = time.perf_counter()
        fit = self.fit()
        fitted = time.perf_counter()
        asked = self.questions
        scores = self._scores(fit.model, asked.features, asked.rows)
        predicted = time.perf_counter()

        arrays = {"probabilities": softmax(scores.astype(float) / fit.temperature, axis=1)}
        for condition, features in asked.stress.items():
            scores = self._scores(fit.model, features, asked.stress_rows)
            arrays[f"stress.{condition}"] = scores.argmax(1)
        if len(asked.embed_rows):
            arrays["embeddings"] = fit.model.embed(self.development.features, asked.embed_rows)
        if (saliency := fit.model.saliency(self._some_validation())) is not None:
            arrays["saliency"] = saliency
        info = {
            "chosen": fit.chosen,
            "temperature": fit.temperature,
            "device": fit.device,
            "fit_seconds": fitted - started + fit.spared_seconds,
            "predict_seconds": predicted - fitted,
            "trials": fit.trials,
            "curve": fit.curve,
        }
        return Answers(info, arrays)

    def _scores(self, model: Classifier, features: Features, rows: np.ndarray) -> np.ndarray:
        return model.scores(features, rows) if len(rows) else np.empty((0, len(self.classes)))

    def fit(self) -> Fit:
        if self.recipe.model.is_svm:
            if self.inner is None:
                split = self._split(self._trains)
                return tune_svm(self.recipe, split[0], [split], self.seed)
            splits = [self._split(self.inner != part) for part in np.unique(self.inner)]
            return tune_svm(self.recipe, self.development, splits, self.seed)

        curve: list[dict[str, float]] = []

        def on_epoch(epoch: dict[str, float]) -> None:
            curve.append(epoch)
            write_json(self.live_curve, curve)

        fit = tune_network(
            self.recipe,
            self._split(self._trains),
            self.seed,
            on_epoch=on_epoch,
            checkpoint=self.folder / "epoch.ckpt",
            memory=self.trial_memory,
        )
        if self.keep_weights:
            fit.model.save(self.weights)  # type: ignore[attr-defined]
        return fit

    def _split(self, trains: np.ndarray) -> tuple[Subset, Subset]:
        train, rest = (self.development.take(np.flatnonzero(side)) for side in (trains, ~trains))
        if len(np.unique(train.targets)) < 2 or not len(rest):
            raise UserError(
                f"Fold {self.fold} has too few usable samples: it needs two classes to train on, "
                "and a sample to validate on."
            )
        return train, rest

    def _some_validation(self) -> Subset:
        places = np.arange(self.training_count, len(self.development))
        count = max(1, _SALIENCY_FRAMES // self.development.features.values.shape[1])
        return self.development.take(np.random.default_rng(0).permutation(places)[:count])
