"""Search, fit and calibrate one fold's model. No function here is given a test sample."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from itertools import count, starmap
from pathlib import Path
from typing import Any

import numpy as np

from facefold.errors import UserError
from facefold.files import read_json, value_digest, write_json
from facefold.models.calibration import fit_temperature
from facefold.models.subset import Classifier, Subset
from facefold.search.study import Objective, best_trial, foreseeable, run_search
from facefold.settings.recipe import Recipe

Split = tuple[Subset, Subset]  # To fit on, and to judge on.


@dataclass
class Fit:
    model: Classifier
    temperature: float
    chosen: dict[str, Any]
    trials: list[dict[str, Any]]
    curve: list[dict[str, float]] = field(default_factory=list)
    device: str = "cpu"
    spared_seconds: float = 0.0  # By trials that were remembered.


def tune_svm(recipe: Recipe, train: Subset, splits: list[Split], seed: int) -> Fit:
    from facefold.models.svm import LinearSVM, fit_svm

    fitted: dict[tuple[int, str, float], tuple[LinearSVM, np.ndarray]] = {}

    def held_out(changed: Recipe, number: int) -> np.ndarray:
        cost, problem = changed.model.C, (number, changed.training.balance)
        for key, (model, scores) in fitted.items():
            if key[:2] == problem and (key[2] == cost or model.holds_for(cost)):
                return scores
        part, rest = splits[number]
        model = fit_svm(changed, part, seed)
        fitted[*problem, cost] = model, (scores := model.scores(rest.features, rest.rows))
        return scores

    def scores(settings: dict[str, Any]) -> list[np.ndarray]:
        changed = recipe.changed(settings)
        return [held_out(changed, number) for number in range(len(splits))]

    def objective(settings: dict[str, Any], hopeless: Callable[[float], bool]) -> float:
        judged = zip(scores(settings), splits, strict=True)
        return float(np.mean([(own.argmax(1) == rest.targets).mean() for own, (_, rest) in judged]))

    chosen, trials = _search(recipe, objective, seed)
    targets = np.concatenate([rest.targets for _, rest in splits])
    temperature = fit_temperature(np.concatenate(scores(chosen)), targets)
    return Fit(fit_svm(recipe.changed(chosen), train, seed), temperature, chosen, trials)


def tune_network(
    recipe: Recipe,
    split: Split,
    seed: int,
    *,
    on_epoch: Callable[[dict[str, float]], None],
    checkpoint: Path,
    memory: Path,
) -> Fit:
    from facefold.models.neural.training import fit_network
    from facefold.networks.hardware import describe

    validation = split[1]
    objective = _Trials(recipe, split, seed, memory)
    chosen, trials = _search(recipe, objective, seed)
    # A remembered trial costs what it first took, or the sampler that runs last would look cheap.
    spared = sum(objective.costs) - sum(trial["seconds"] for trial in trials)
    trials = [{**row, "seconds": cost} for row, cost in zip(trials, objective.costs, strict=True)]
    model, curve = fit_network(recipe.changed(chosen), *split, seed, on_epoch, checkpoint)
    scores = model.scores(validation.features, validation.rows)
    temperature = fit_temperature(scores, validation.targets)
    return Fit(model, temperature, chosen, trials, curve, describe(model.device), spared)


def rehearse_search(
    recipe: Recipe, split: Split, seed: int, memory: Path, trial: int | None
) -> list[int]:
    """Replay a search from `memory`, training only `trial`, and taking each other trial that is
    not there for a failure. Returns the numbers of those whose settings this guess can foresee.

    It only fills the memory, so a wrong guess costs time and changes no result.
    """
    trials, numbers = _Trials(recipe, split, seed, memory), count()

    def objective(settings: dict[str, Any], hopeless: Callable[[float], bool]) -> float | None:
        return trials(settings, hopeless, may_train=next(numbers) == trial)

    run_search(recipe.search, objective, seed)
    return foreseeable(recipe.search, trials.skipped)


@dataclass
class _Trials:
    """A network's objective. `memory` is a folder, particular to this data, code and seed, that
    remembers trials: a search resumes where it stopped, and those that share a trial train it once.
    """

    recipe: Recipe
    split: Split
    seed: int
    memory: Path
    costs: list[float] = field(default_factory=list)  # Each trial's seconds.
    skipped: list[int] = field(default_factory=list)

    def __call__(
        self, settings: dict[str, Any], hopeless: Callable[[float], bool], may_train: bool = True
    ) -> float | None:
        from facefold.models.estimator import DivergedError
        from facefold.models.neural.training import fit_network

        proxy = self.recipe.changed({**self.recipe.search.proxy, **settings})
        key = value_digest([proxy.model_dump(exclude={"search"}), self._system])
        path = self.memory / f"{key}.json"
        heard: list[tuple[float | None, float]] = []  # Each epoch's score, and the seconds so far.

        def is_over(score: float | None, seconds: float) -> bool:
            heard.append((score, seconds))
            return score is None or len(heard) == proxy.training.epochs or hopeless(score)

        def on_epoch(epoch: dict[str, float]) -> bool:
            seconds = time.perf_counter() - started
            return epoch["epoch"] > len(heard) and is_over(epoch["validation_accuracy"], seconds)

        if not any(starmap(is_over, read_json(path) if path.exists() else [])):
            if may_train:
                started = time.perf_counter()
                try:
                    fit_network(proxy, *self.split, self.seed, on_epoch)
                except DivergedError:
                    is_over(None, time.perf_counter() - started)
                write_json(path, heard)
            else:
                self.skipped.append(len(self.costs))
                is_over(None, 0.0)
        self.costs.append(heard[-1][1])
        scores = [score for score, _ in heard if score is not None]
        return max(scores) if len(scores) == len(heard) else None

    @cached_property
    def _system(self) -> list[str]:
        from facefold.networks.hardware import best_device, describe

        return [*map(version, ("torch", "pytorch-lightning", "timm")), describe(best_device())]


def _search(
    recipe: Recipe, objective: Objective, seed: int
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    if recipe.search.sampler == "none":
        return {}, []
    trials = run_search(recipe.search, objective, seed)
    if (best := best_trial(trials)) is None:
        raise UserError("Every trial diverged; lower the learning rates in search.space.")
    return best["settings"], trials
