"""KGMO as an Optuna sampler."""

import secrets
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study
from optuna.trial import FrozenTrial

from facefold.errors import UserError, suggest
from facefold.search.bests import Bests
from facefold.search.kgmo import GASES, Thermal
from facefold.search.unit import Numeric, from_unit, to_unit


class KGMOSampler(BaseSampler):
    """Kinetic gas molecule optimisation, for any study with one objective.

    Trial n is molecule `n % population` in generation `n // population`. The first generation
    is drawn at random, unless it was enqueued. A proposal depends only on the seed, the trial's
    number and the study's trials, so a resumed study goes on as if it had never stopped.

    Args:
        seed: Workers may share one. None draws a fresh seed.
        population: The number of molecules. None takes the one tuned for `thermal`.
        thermal: "scaled" gives the thermal term a random sign and the scale of the search space.
            "printed" keeps the paper's, which is too small to matter.
    """

    def __init__(
        self, *, seed: int | None = None, population: int | None = None, thermal: Thermal = "scaled"
    ) -> None:
        if thermal not in GASES:
            raise UserError(f"KGMO has no thermal term '{thermal}': {suggest(str(thermal), GASES)}")
        gas = GASES[thermal]
        self._seed = secrets.randbits(64) if seed is None else _whole("seed", seed, least=0)
        if population is not None:
            gas = replace(gas, population=_whole("population", population, least=2))
        self._gas = replace(gas, mass=1 - np.random.default_rng(self._seed).random())
        self._bests = Bests()

    @property
    def population(self) -> int:
        return self._gas.population

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        space: dict[str, BaseDistribution] = {}
        for guide in self._guides(study, trial):
            space = guide.distributions | space  # Where a range changed, the newest holds.
        return {name: space[name] for name in sorted(space) if not space[name].single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        guides = self._guides(study, trial)
        if not guides:
            return {
                name: self.sample_independent(study, trial, name, distribution)
                for name, distribution in search_space.items()
            }
        last, before_last, own_best, best = (guide.params for guide in guides)
        # In a conditional space a guide may lack a parameter. It then exerts no pull on it, and
        # a molecule that has just been without one takes it from a best trial.
        current = before_last | best | own_best | last
        generation = trial.number // self.population
        rng = self._rng(trial)

        params: dict[str, Any] = {}
        numeric: dict[str, Numeric] = {}
        coordinates = []
        for name, distribution in search_space.items():
            if name not in current:
                params[name] = self.sample_independent(study, trial, name, distribution)
                continue
            now = current[name]
            values = now, before_last.get(name, now), own_best.get(name, now), best.get(name, now)
            if isinstance(distribution, CategoricalDistribution):
                choices = distribution.choices
                at, _, own, overall = (int(distribution.to_internal_repr(v)) for v in values)
                chosen = self._gas.choose(generation, at, own, overall, len(choices), rng)
                params[name] = choices[chosen]
            elif isinstance(distribution, Numeric):
                numeric[name] = distribution
                coordinates += [to_unit(value, distribution) for value in values]

        x, previous, pbest, gbest = np.array(coordinates).reshape(-1, 4).T
        moved = self._gas.move(generation, x, x - previous, pbest, gbest, rng).tolist()
        for (name, distribution), coordinate in zip(numeric.items(), moved, strict=True):
            dither = rng.random() if distribution.step else 0.5
            params[name] = from_unit(coordinate, distribution, dither)
        return params

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        _require_one_objective(study)
        rng = self._rng(trial, param_name)
        if isinstance(param_distribution, CategoricalDistribution):
            return param_distribution.choices[rng.integers(len(param_distribution.choices))]
        assert isinstance(param_distribution, Numeric)
        return from_unit(rng.random(), param_distribution)

    def _guides(self, study: Study, trial: FrozenTrial) -> tuple[FrozenTrial, ...]:
        """The molecule's last trial, the one before it, its best, and the best of all.

        Empty in the first generation, and until a trial completes.
        """
        _require_one_objective(study)
        number, population = trial.number, self.population
        if number < population:
            return ()
        # Under Hyperband, `study` overrides this method to show one bracket's trials only.
        trials = Study.get_trials(study, deepcopy=False)
        bests = self._bests = self._bests.updated(trials, study.direction, population)
        if bests.overall is None:
            return ()
        last = trials[number - population]
        before_last = trials[number - 2 * population] if number >= 2 * population else last
        return last, before_last, bests.by_molecule.get(number % population, last), bests.overall

    def _rng(self, trial: FrozenTrial, name: str = "") -> np.random.Generator:
        key = (trial.number, *name.encode())
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))


def _require_one_objective(study: Study) -> None:
    if len(study.directions) > 1:  # Optuna's convention for this mistake is a ValueError.
        raise ValueError(
            f"KGMOSampler takes one objective and this study has {len(study.directions)}: "
            "combine them into one, or use NSGAIISampler."
        )


def _whole(name: str, value: int, least: int) -> int:
    if not isinstance(value, Integral) or value < least:
        raise UserError(f"KGMO's {name} is {value!r}: give a whole number of at least {least}.")
    return int(value)
