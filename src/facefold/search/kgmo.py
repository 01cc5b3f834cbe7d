"""Kinetic gas molecule optimisation: how one molecule moves through the unit box.

docs/kgmo.md gives the equations, and says where they depart from the paper's.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np

Thermal = Literal["scaled", "printed"]

BOLTZMANN = 1.38e-23
COOLING = 0.95


@dataclass(frozen=True)
class Gas:
    """The constants of one search. Lengths are in sides of the box."""

    thermal: Thermal
    population: int
    inertia: float  # w
    social: float  # C1, the pull towards the best position of all
    cognitive: float  # C2, the pull towards the molecule's own best
    speed_limit: float
    heat: float = 0.0  # Scaled form: sqrt(2 dk) at a temperature of 1.
    mass: float = 1.0  # Printed form: m.

    def move(
        self,
        generation: int,
        position: np.ndarray,
        velocity: np.ndarray,
        own_best: np.ndarray,
        best: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Where molecules stand in `generation`. All arrays are (..., dimensions)."""
        temperature = COOLING**generation
        r1, r2 = rng.random((2, *position.shape))
        velocity = (
            temperature * self.inertia * velocity
            + self.social * r1 * (best - position)
            + self.cognitive * r2 * (own_best - position)
        )
        velocity = np.minimum(np.maximum(velocity, -self.speed_limit), self.speed_limit)
        return reflect(position + velocity + self.kick(temperature, position.shape, rng))

    def kick(
        self, temperature: float, shape: tuple[int, ...], rng: np.random.Generator
    ) -> np.ndarray | float:
        """The thermal term sqrt(2 dk / m), on cooling to `temperature`."""
        if self.thermal == "printed":
            energy_lost = 1.5 * self.population * BOLTZMANN * temperature * (1 / COOLING - 1)
            return sqrt(2 * energy_lost / self.mass)
        mass = 1 - rng.random(shape)
        return self.heat * rng.standard_normal(shape) * np.sqrt(temperature / mass)

    def choose(
        self,
        generation: int,
        current: int,
        own_best: int,
        best: int,
        choices: int,
        rng: np.random.Generator,
    ) -> int:
        """The move among unordered choices: each term of `move` bids for its own target."""
        temperature = COOLING**generation
        agitation = temperature / 2 if self.thermal == "scaled" else 0.0
        escape, r1, r2, r3 = rng.random(4)
        if escape < agitation:
            return int(rng.integers(choices))
        bids = [self.social * r1, self.cognitive * r2, temperature * self.inertia * r3]
        return (best, own_best, current)[bids.index(max(bids))]


GASES: dict[Thermal, Gas] = {
    "scaled": Gas("scaled", 5, 0.5, 1.5, 1.0, 0.5, heat=0.02),
    "printed": Gas("printed", 10, 0.85, 1.5, 1.0, 0.5),
}


def reflect(position: np.ndarray) -> np.ndarray:
    """Fold positions into [0, 1], as if they had bounced off the walls."""
    return np.abs((position + 1) % 2 - 1)
