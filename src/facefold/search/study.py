"""One search for a recipe's settings, on equal terms for every sampler."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from facefold.settings.recipe import Range, Search

if TYPE_CHECKING:
    import optuna

POPULATION = 5  # The trials that all samplers share, and KGMO's first generation.

Values = dict[str, Any]
# Takes settings, and a function that hears each interim score and says whether to give up.
# Returns the validation score, or None if the training diverged.
Objective = Callable[[Values, Callable[[float], bool]], float | None]


def run_search(search: Search, objective: Objective, seed: int) -> list[dict[str, Any]]:
    """One row a trial: `trial`, `settings`, `value`, `state` and `seconds`."""
    if search.sampler == "grid":
        choices: Any = search.space.values()
        points = [dict(zip(search.space, point, strict=True)) for point in product(*choices)]
        return [
            _attempt(n, point, objective, lambda score: False) for n, point in enumerate(points)
        ]

    with quietly():
        study = _study(search, seed)
        return [_trial(study, search, objective) for _ in range(search.trials)]


def foreseeable(search: Search, waiting: list[int]) -> list[int]:
    """Of the trials still `waiting`, those whose settings hardly depend on the others' scores."""
    if search.sampler == "tpe":
        return [number for number in waiting if number < POPULATION]
    if search.sampler == "kgmo":  # One move of each molecule; only a new best trial changes it.
        return [number for number in waiting if number < waiting[0] + POPULATION]
    return waiting


def distribution(domain: Range | list[Any]) -> "optuna.distributions.BaseDistribution":
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(domain, list):
        return CategoricalDistribution(domain)
    kind: Any = IntDistribution if _is_whole(domain) else FloatDistribution
    return kind(domain.low, domain.high, log=domain.log)


@contextmanager
def quietly() -> Iterator[None]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def best_trial(trials: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The first of the completed trials with the highest score."""
    complete = [trial for trial in trials if trial["state"] == "complete"]
    return max(complete, key=lambda trial: trial["value"], default=None)


def _study(search: Search, seed: int) -> "optuna.Study":
    import optuna

    from facefold.search.sampler import KGMOSampler

    samplers: dict[str, Callable[[], optuna.samplers.BaseSampler]] = {
        "random": lambda: optuna.samplers.RandomSampler(seed=seed),
        "tpe": lambda: optuna.samplers.TPESampler(seed=seed, n_startup_trials=POPULATION),
        "kgmo": lambda: KGMOSampler(seed=seed, population=POPULATION),
    }
    median = optuna.pruners.MedianPruner(n_startup_trials=POPULATION)
    study = optuna.create_study(
        direction="maximize",
        sampler=samplers[search.sampler](),
        pruner=median if search.prune else optuna.pruners.NopPruner(),
    )
    rng = np.random.default_rng(seed)
    # A Latin hypercube: each setting's first values come one from each fifth of its range.
    places = {
        key: (rng.permutation(POPULATION) + rng.random(POPULATION)) / POPULATION
        for key in sorted(search.space)
    }
    for number in range(POPULATION):
        study.enqueue_trial({key: _at(search.space[key], places[key][number]) for key in places})
    return study


def _at(domain: Range | list[Any], place: float) -> Any:
    if isinstance(domain, list):
        return domain[int(place * len(domain))]
    low, high = domain.low, domain.high
    value = low * (high / low) ** place if domain.log else low + (high - low) * place
    return round(value) if _is_whole(domain) else float(value)


def _is_whole(domain: Range) -> bool:
    return isinstance(domain.low, int) and isinstance(domain.high, int)


def _trial(study: "optuna.Study", search: Search, objective: Objective) -> dict[str, Any]:
    from optuna.trial import TrialState

    trial = study.ask({key: distribution(domain) for key, domain in search.space.items()})
    steps = iter(range(2**31))

    def should_prune(score: float) -> bool:
        trial.report(score, next(steps))
        return trial.should_prune()

    row = _attempt(trial.number, trial.params, objective, should_prune)
    if row["state"] == "pruned":
        study.tell(trial, state=TrialState.PRUNED)
    else:  # Samplers ignore failed trials, and would try a diverging rate again. It is the worst.
        worst = min([0.0, *(done.value for done in study.trials if done.value is not None)])
        study.tell(trial, worst if row["state"] == "diverged" else row["value"])
    return row


def _attempt(
    number: int, settings: Values, objective: Objective, should_prune: Callable[[float], bool]
) -> dict[str, Any]:
    verdicts = [False]

    def judge(score: float) -> bool:
        verdicts.append(should_prune(score))
        return verdicts[-1]

    started = time.perf_counter()
    value = objective(settings, judge)
    return {
        "trial": number,
        "settings": settings,
        "value": math.nan if value is None else value,
        "state": "diverged" if value is None else "pruned" if verdicts[-1] else "complete",
        "seconds": time.perf_counter() - started,
    }
