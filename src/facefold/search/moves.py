"""A molecule's moves through a space of Optuna's parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from facefold.search.kgmo import Gas
from facefold.search.unit import Numeric, from_unit, on_grid, to_unit


@dataclass(frozen=True)
class Moves:
    space: dict[str, BaseDistribution]
    # By parameter, a value a move: a coordinate from 0 to 1, or the number of a choice.
    places: dict[str, np.ndarray]
    dithers: dict[str, np.ndarray]  # For the stepped ones.

    def params(self, picked: Iterable[int]) -> dict[str, Any]:
        """Each parameter's value in the move that is picked for it."""
        params = {}
        for (name, distribution), move in zip(self.space.items(), picked, strict=True):
            place = self.places[name].item(move)
            if isinstance(distribution, Numeric):
                dither = self.dithers[name].item(move) if distribution.step else 0.5
                params[name] = from_unit(place, distribution, dither)
            else:
                params[name] = distribution.to_external_repr(place)
        return params

    def coordinates(self) -> np.ndarray:
        """(moves, parameters), after rounding to the steps."""
        columns = dict(self.places)
        for name, distribution in self.space.items():
            if isinstance(distribution, Numeric) and distribution.step:
                columns[name] = on_grid(columns[name], distribution, self.dithers[name])
        return np.column_stack([columns[name] for name in self.space])


def draw_moves(
    gas: Gas,
    generation: int,
    space: dict[str, BaseDistribution],
    anchors: Sequence[FrozenTrial],
    count: int,
    rng: np.random.Generator,
) -> Moves:
    """`anchors` are the molecule's last trial, the one before it, its best, and the best of all."""
    last, before_last, own_best, best = (anchor.params for anchor in anchors)
    # In a conditional space an anchor may lack a parameter. It then exerts no pull on it, and
    # a molecule that has just been without one takes it from a best trial.
    current = before_last | best | own_best | last

    places: dict[str, np.ndarray] = {}
    numeric: dict[str, Numeric] = {}
    coordinates = []
    for name, distribution in space.items():
        now = current[name]
        values = now, before_last.get(name, now), own_best.get(name, now), best.get(name, now)
        if isinstance(distribution, CategoricalDistribution):
            at, _, own, overall = (int(distribution.to_internal_repr(v)) for v in values)
            choices = len(distribution.choices)
            places[name] = gas.choose(generation, at, own, overall, choices, count, rng)
        elif isinstance(distribution, Numeric):
            numeric[name] = distribution
            coordinates += [to_unit(value, distribution) for value in values]

    x, previous, pbest, gbest = np.array(coordinates).reshape(-1, 4).T
    moved = gas.move(generation, x[None].repeat(count, axis=0), x - previous, pbest, gbest, rng)
    places.update(zip(numeric, moved.T, strict=True))
    dithers = {name: rng.random(count) for name in numeric if numeric[name].step}
    return Moves(space, places, dithers)
