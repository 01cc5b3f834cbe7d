"""Search, fit and calibrate one fold's model. No function here is given a test sample."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facefold.errors import UserError
from facefold.evaluation.cross_validation import CrossValidation, Split
from facefold.evaluation.trials import Trials
from facefold.models.calibration import fit_temperature
from facefold.models.estimator import Estimator, OnEpoch
from facefold.models.subset import Subset
from facefold.search.study import Objective, best_trial, run_search


@dataclass(frozen=True)
class Tuned:
    model: Estimator
    chosen: dict[str, Any]
    trials: list[dict[str, Any]]
    spared_seconds: float = 0.0  # By trials that were remembered.


def tune_by_cross_validation(
    estimator: Estimator, train: Subset, splits: list[Split], seed: int
) -> Tuned:
    """Settings and temperature come from the held-out rows of `splits`. Then `train` is fitted."""
    objective = CrossValidation(estimator, splits, seed)
    chosen, trials = _search(estimator, objective, seed)
    model = estimator.with_settings(chosen).fit(train, None, seed)
    if not model.calibrated:
        targets = np.concatenate([held_out.targets for _, held_out in splits])
        model.temperature = fit_temperature(np.concatenate(objective.logits(chosen)), targets)
    return Tuned(model, chosen, trials)


def tune_on_validation(
    estimator: Estimator, split: Split, seed: int, memory: Path, on_epoch: OnEpoch, checkpoint: Path
) -> Tuned:
    """Settings, epoch and temperature all come from the validation rows of `split`."""
    objective = Trials(estimator, split, seed, memory)
    chosen, trials = _search(estimator, objective, seed)
    # A remembered trial costs what it first took, or the sampler that runs last would look cheap.
    spared = sum(objective.seconds) - sum(trial["seconds"] for trial in trials)
    for trial, seconds in zip(trials, objective.seconds, strict=True):
        trial["seconds"] = seconds
    train, validation = split
    model = estimator.with_settings(chosen).fit(train, validation, seed, on_epoch, checkpoint)
    logits = model.logits(validation.features, validation.rows)
    model.temperature = fit_temperature(logits, validation.targets)
    return Tuned(model, chosen, trials, spared)


def _search(
    estimator: Estimator, objective: Objective, seed: int
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The best settings, and every trial."""
    if estimator.recipe.search.sampler == "none":
        return {}, []
    trials = run_search(estimator.recipe.search, objective, seed)
    best = best_trial(trials)
    if best is None:
        raise UserError("Every trial diverged; lower the learning rates in search.space.")
    return best["settings"], trials
