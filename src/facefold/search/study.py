"""One search for a recipe's settings, on equal terms for every sampler."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, product
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from facefold.settings.recipe import Range, Search
from facefold.settings.samplers import POPULATION, SAMPLERS

if TYPE_CHECKING:
    import optuna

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
        study, pruning = _study(search, seed), _pruning_study(search)
        return [_trial(study, pruning, search, objective) for _ in range(search.trials)]


def foreseeable(search: Search, waiting: list[int]) -> list[int]:
    """Of the trials still `waiting`, those whose settings hardly depend on the others' scores."""
    parallel = "all" if search.sampler == "grid" else SAMPLERS[search.sampler].parallel
    if parallel == "all" or not waiting:
        return waiting
    ends = {
        "start": POPULATION,
        "generation": (waiting[0] // POPULATION + 1) * POPULATION,
        "molecules": waiting[0] + POPULATION,  # One move each; only a new best trial changes it.
    }
    return [number for number in waiting if number < ends[parallel]]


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

    import facefold.search.sampler  # noqa: F401 (hashes of the code follow only imports)

    named = SAMPLERS[search.sampler]
    sampler = resolve_name(named.reference)(seed=seed, **named.args)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    rng = np.random.default_rng(seed)
    # A Latin hypercube: each setting's first values come one from each fifth of its range.
    places = {
        key: (rng.permutation(POPULATION) + rng.random(POPULATION)) / POPULATION
        for key in sorted(search.space)
    }
    for number in range(POPULATION):
        study.enqueue_trial({key: _at(search.space[key], places[key][number]) for key in places})
    return study


def _pruning_study(search: Search) -> "optuna.Study":
    """A study apart, so that the median is the same whatever a sampler is told of pruned trials."""
    import optuna

    median = optuna.pruners.MedianPruner(n_startup_trials=POPULATION)
    return optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(),  # It is asked for no parameter.
        pruner=median if search.prune else optuna.pruners.NopPruner(),
    )


def _at(domain: Range | list[Any], place: float) -> Any:
    if isinstance(domain, list):
        return domain[int(place * len(domain))]
    low, high = domain.low, domain.high
    value = low * (high / low) ** place if domain.log else low + (high - low) * place
    return round(value) if _is_whole(domain) else float(value)


def _is_whole(domain: Range) -> bool:
    return isinstance(domain.low, int) and isinstance(domain.high, int)


def _trial(
    study: "optuna.Study", pruning: "optuna.Study", search: Search, objective: Objective
) -> dict[str, Any]:
    from optuna.trial import TrialState

    trial = study.ask({key: distribution(domain) for key, domain in search.space.items()})
    watched, steps = pruning.ask(), count()

    def should_prune(score: float) -> bool:
        step = next(steps)
        trial.report(score, step)
        watched.report(score, step)
        return watched.should_prune()

    row = _attempt(trial.number, trial.params, objective, should_prune)
    value, pruned = row["value"], row["state"] == "pruned"
    if row["state"] == "diverged":  # Samplers ignore failed trials, and would try it again.
        value = min([0.0, *(done.value for done in study.trials if done.value is not None)])
    if pruned:
        pruning.tell(watched, state=TrialState.PRUNED)
    else:
        pruning.tell(watched, value)
    if pruned and not SAMPLERS[search.sampler].ignores_pruned:
        study.tell(trial, state=TrialState.PRUNED)
    else:  # A sampler that ignores pruned trials hears the score so far, for the same reason.
        study.tell(trial, value)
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
