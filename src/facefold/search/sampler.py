"""KGMO as an Optuna sampler."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from facefold.errors import UserError, suggest
from facefold.search.bests import Bests
from facefold.search.kgmo import GASES, GUIDED_GASES, Thermal
from facefold.search.moves import draw_moves
from facefold.search.unit import Numeric, from_unit

MOVES = 128  # That a guided molecule draws.
REMEMBERED = 40  # Its surrogate sees this many of the best trials, and as many of the latest.


class KGMOSampler(BaseSampler):
    """Kinetic gas molecule optimisation, for any study with one objective.

    Trial n is molecule `n % population` in generation `n // population`. The first generation
    is drawn at random, unless it was enqueued. A proposal depends only on the seed, the trial's
    number and the study's trials, so a resumed study goes on as if it had never stopped.

    Args:
        seed: A whole number from 0, which workers may share. None draws a fresh one.
        population: The number of molecules, at least 2. None takes the tuned one, which is 6.
        thermal: "scaled" gives the thermal term a random sign and the scale of the search space.
            "printed" keeps the paper's, which is too small to matter.
        guided: Each molecule draws many moves, and a surrogate fitted to the trials picks one.
            It needs far fewer trials. False is the paper's form.
        constraints_func: Gives a finished trial's constraints, each met at zero or below.
            Those from `trial.set_constraint` are respected without it.

    >>> import optuna
    >>> study = optuna.create_study(sampler=facefold.KGMOSampler(seed=0, guided=True))
    >>> study.optimize(lambda trial: (trial.suggest_float("x", -5, 5) - 2) ** 2, n_trials=30)
    >>> round(study.best_params["x"])
    2
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        population: int | None = None,
        thermal: Thermal = "scaled",
        guided: bool = False,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        if thermal not in GASES:
            raise UserError(f"KGMO has no thermal term '{thermal}': {suggest(str(thermal), GASES)}")
        if guided not in (True, False):
            raise UserError(f"KGMO's guided is {guided!r}: give True or False.")
        if not (constraints_func is None or callable(constraints_func)):
            raise UserError(
                f"KGMO's constraints_func is {constraints_func!r}: give a function of a trial."
            )
        gas = (GUIDED_GASES if guided else GASES)[thermal]
        self._seed = secrets.randbits(64) if seed is None else _whole("seed", seed, least=0)
        if population is not None:
            gas = replace(gas, population=_whole("population", population, least=2))
        self._gas = replace(gas, mass=1 - np.random.default_rng(self._seed).random())
        self._guided, self._constraints_func = guided, constraints_func
        self._bests = Bests()

    @property
    def population(self) -> int:
        return self._gas.population

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        space: dict[str, BaseDistribution] = {}
        for anchor in self._anchors(trial, *self._history(study)):
            space = anchor.distributions | space  # Where a range changed, the newest holds.
        return {name: space[name] for name in sorted(space) if not space[name].single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        trials, bests = self._history(study)
        anchors = self._anchors(trial, trials, bests)
        space = {
            name: distribution
            for name, distribution in search_space.items()
            if any(name in anchor.params for anchor in anchors)
        }
        params = {
            name: self.sample_independent(study, trial, name, distribution)
            for name, distribution in search_space.items()
            if name not in space
        }
        if not space:
            return params
        generation, rng = trial.number // self.population, self._rng(trial)
        if not self._guided:
            move = draw_moves(self._gas, generation, space, anchors, 1, rng)
            return params | move.params([0] * len(space))

        from facefold.search.guide import pick  # SciPy, which the paper's form does not need.

        moves = draw_moves(self._gas, generation, space, anchors, MOVES, rng)
        latest = trials[max(0, trial.number - REMEMBERED) : trial.number]
        remembered = {known.number: known for known in (*bests.leaders, *latest, *anchors)}
        return params | moves.params(pick(moves, list(remembered.values()), _sign(study), rng))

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

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func is not None:
            # Optuna has no public way to store them from a sampler. Its own samplers call this.
            from optuna.samplers._base import _process_constraints_after_trial

            _process_constraints_after_trial(self._constraints_func, study, trial, state)

    def _history(self, study: Study) -> tuple[list[FrozenTrial], Bests]:
        _require_one_objective(study)
        # Under Hyperband, `study` overrides this method to show one bracket's trials only.
        trials = Study.get_trials(study, deepcopy=False)
        keep = REMEMBERED if self._guided else 1
        bests = self._bests = self._bests.updated(trials, _sign(study), self.population, keep)
        return trials, bests

    def _anchors(
        self, trial: FrozenTrial, trials: list[FrozenTrial], bests: Bests
    ) -> tuple[FrozenTrial, ...]:
        """The molecule's last trial, the one before it, its best, and the best of all.

        Empty in the first generation, and until a trial completes.
        """
        number, population = trial.number, self.population
        if number < population or not bests.leaders:
            return ()
        last = trials[number - population]
        before_last = trials[number - 2 * population] if number >= 2 * population else last
        return last, before_last, bests.by_molecule.get(number % population, last), bests.leaders[0]

    def _rng(self, trial: FrozenTrial, name: str = "") -> np.random.Generator:
        key = (trial.number, *name.encode())
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))


def _sign(study: Study) -> int:
    return -1 if study.direction == StudyDirection.MAXIMIZE else 1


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
