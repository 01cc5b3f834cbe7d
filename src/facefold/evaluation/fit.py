"""One estimator on one fold under one seed: the unit of work, of caching and of scheduling."""

import json
import shutil
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from facefold.errors import UserError
from facefold.evaluation.cross_validation import Split
from facefold.evaluation.trials import Trials
from facefold.evaluation.tuning import Tuned, tune_by_cross_validation, tune_on_validation
from facefold.files import atomic, write_json
from facefold.models.estimator import Epoch, Estimator
from facefold.models.subset import Features, Subset

_SALIENCY_FRAMES = 256


@dataclass(frozen=True)
class TestRows:
    """What the fitted model predicts. There is no label here."""

    __test__ = False  # Not for pytest to collect.

    features: Features
    rows: np.ndarray
    stress: dict[str, Features]  # Changed copies of some of the samples, by condition.
    stress_rows: np.ndarray


@dataclass(frozen=True)
class FitResult:
    info: dict[str, Any]
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class Fit:
    estimator: Estimator
    seed: int
    fold: str
    development: Subset  # Training rows, then validation rows.
    training_count: int
    inner: np.ndarray | None
    test: TestRows
    compared: np.ndarray  # Places in `development` whose nearest neighbours are wanted.
    keeps_weights: bool
    threads: int
    device: str
    folder: Path  # Named by the fit's key. It appears whole, once the fit is finished.
    unfinished: Path  # For the curve and the checkpoint until then.
    trial_memory: Path

    @property
    def is_finished(self) -> bool:
        return self.folder.exists()

    @property
    def live_curve(self) -> Path:
        return self.unfinished / "curve.json"

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    def result(self) -> FitResult:
        with np.load(self.folder / "result.npz") as stored:
            arrays = dict(stored)
        return FitResult(json.loads(arrays.pop("info").item()), arrays)

    def limit_pools(self) -> AbstractContextManager[Any]:
        """Those of BLAS and OpenMP. Fits that share a process are limited once, together."""
        import_module("scipy.linalg")  # Its own BLAS would escape a limit by loading later.
        blas = self.estimator.blas_threads(self.threads, len(self.development.features))
        return threadpool_limits({"blas": blas, "openmp": self.threads})

    def run(self) -> None:
        if self.is_finished:
            return
        started = datetime.now(UTC).isoformat(timespec="milliseconds")
        clock = time.perf_counter()
        with self.estimator.limit_threads(self.threads):
            tuned = self.tune()
            fit_seconds = time.perf_counter() - clock + tuned.spared_seconds
            clock = time.perf_counter()
            probabilities = self.probabilities(tuned.model)
            predict_seconds = time.perf_counter() - clock
            views = self._views(tuned.model)
        info = {
            "chosen": tuned.chosen,
            "ran": tuned.model.ran,
            "temperature": tuned.model.temperature,
            "device": self.device,
            "threads": self.threads,
            "started": started,
            "fit_seconds": fit_seconds,
            "predict_seconds": predict_seconds,
            "trials": tuned.trials,
            "curve": tuned.model.curve,
        }
        self._save(info, {"probabilities": probabilities, **views}, tuned.model)

    def tune(self) -> Tuned:
        estimator = self.estimator
        if estimator.labels:  # A finished model is shown no sample.
            nothing = self.development.take(np.empty(0, int))
            return Tuned(estimator.with_settings({}).fit(nothing, None, self.seed), {}, [])
        if estimator.validates:
            curve: list[Epoch] = []

            def on_epoch(epoch: Epoch) -> None:
                curve.append(epoch)
                write_json(self.live_curve, curve)

            split, checkpoint = self._split(self._trains), self.unfinished / "epoch.ckpt"
            return tune_on_validation(
                estimator, split, self.seed, self.trial_memory, on_epoch, checkpoint
            )
        if self.inner is None:
            split = self._split(self._trains)
            return tune_by_cross_validation(estimator, split[0], [split], self.seed)
        parts = np.unique(self.inner[self.inner >= 0])
        splits = [self._split(self.inner != part) for part in parts]
        return tune_by_cross_validation(estimator, self.development, splits, self.seed)

    def probabilities(self, model: Estimator) -> np.ndarray:
        if not len(self.test.rows):
            return np.empty((0, self.development.classes))
        return model.predict_proba(self.test.features, self.test.rows)

    @property
    def trains_trials(self) -> bool:
        return self.estimator.validates and self.estimator.recipe.search.sampler != "none"

    def train_ahead(self, trial: int | None = None) -> list[int]:
        """Train one trial before the fit asks for it. Returns those that could be trained now."""
        trials = Trials(self.estimator, self._split(self._trains), self.seed, self.trial_memory)
        with self.estimator.limit_threads(self.threads):
            return trials.train_ahead(trial)

    @property
    def _trains(self) -> np.ndarray:
        return np.arange(len(self.development)) < self.training_count

    def _split(self, trains: np.ndarray) -> Split:
        train, rest = (self.development.take(np.flatnonzero(side)) for side in (trains, ~trains))
        if len(np.unique(train.targets)) < 2 or not len(rest):
            raise UserError(
                f"Fold {self.fold} has too few usable samples: it needs two classes to train on, "
                "and a sample to validate on."
            )
        return train, rest

    def _views(self, model: Estimator) -> dict[str, np.ndarray]:
        """Predictions under stress, nearest neighbours, and saliency."""
        views = {}
        if len(self.test.stress_rows):
            for condition, features in self.test.stress.items():
                logits = model.logits(features, self.test.stress_rows)
                views[f"stress.{condition}"] = logits.argmax(1)
        compared = self.development.take(self.compared)
        if len(np.unique(compared.targets)) > 1:
            vectors = model.embed(compared.features, compared.rows)
            if vectors is not None:
                views["neighbours"] = _nearest_of_another_class(vectors, compared.targets)
        places = np.arange(self.training_count, len(self.development))
        count = max(1, _SALIENCY_FRAMES // self.development.features.values.shape[1])
        some = self.development.take(np.random.default_rng(0).permutation(places)[:count])
        if (saliency := model.saliency(some)) is not None:
            views["saliency"] = saliency
        return views

    def _save(self, info: dict[str, Any], arrays: dict[str, Any], model: Estimator) -> None:
        with atomic(self.folder) as draft:
            draft.mkdir()
            np.savez(draft / "result.npz", info=json.dumps(info), **arrays)
            if self.keeps_weights and (weights := model.weights()):
                from safetensors.numpy import save  # `save_file` hides a full disk's OSError.

                (draft / self.weights.name).write_bytes(save(weights))
        shutil.rmtree(self.unfinished, ignore_errors=True)


def _nearest_of_another_class(vectors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    vectors = vectors - vectors.mean(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    return np.where(targets[:, None] == targets, -np.inf, vectors @ vectors.T).argmax(1)
