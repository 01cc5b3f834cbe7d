"""Kinetic gas molecule optimisation: how one molecule moves through the unit box.

docs/kgmo.md gives the equations, and says where they depart from the paper's.
"""

from dataclasses import dataclass, replace
from math import sqrt
from typing import Literal

import numpy as np

Thermal = Literal["scaled", "printed"]

BOLTZMANN = 1.38e-23
COOLING = 0.95
REDRAW_RATE = 0.25  # Scaled form: how often a choice is drawn afresh at a temperature of 1.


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
    collision_rate: float = 0.0  # Scaled form: the chance that a coordinate gets a kick.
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
        r1, r2, r3 = rng.random((3, *position.shape))
        if generation == 1:  # At rest, the best molecule would only repeat its first trial.
            velocity = rng.uniform(-self.speed_limit, self.speed_limit, position.shape)
        velocity = (
            temperature * self.inertia * velocity
            + self.social * r1 * (best - position)
            + self.cognitive * r2 * (own_best - position)
        )
        # Steps of one fixed length would land on each other's points from an evenly spaced start.
        limit = self.speed_limit * (1 + r3) / 2
        velocity = np.minimum(np.maximum(velocity, -limit), limit)
        return reflect(position + velocity + self.kick(temperature, position.shape, rng))

    def kick(
        self, temperature: float, shape: tuple[int, ...], rng: np.random.Generator
    ) -> np.ndarray | float:
        """The thermal term sqrt(2 dk / m), on cooling to `temperature`."""
        if self.thermal == "printed":
            energy_lost = 1.5 * self.population * BOLTZMANN * temperature * (1 / COOLING - 1)
            return sqrt(2 * energy_lost / self.mass)
        # Kicking only some coordinates frees a stuck swarm without blurring what it has found.
        chance, lightness = rng.random((2, *shape))
        kick = self.heat * rng.standard_normal(shape) * np.sqrt(temperature / (1 - lightness))
        return kick * (chance < self.collision_rate)

    def choose(
        self,
        generation: int,
        current: int,
        own_best: int,
        best: int,
        choices: int,
        moves: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """`moves` moves among unordered choices: each term of `move` bids for its own target."""
        temperature = COOLING**generation
        agitation = temperature * REDRAW_RATE if self.thermal == "scaled" else 0.0
        escape, r1, r2, r3 = rng.random((4, moves))
        bids = np.array([self.social * r1, self.cognitive * r2, temperature * self.inertia * r3])
        chosen = np.array([best, own_best, current])[bids.argmax(axis=0)]
        if (escaped := escape < agitation).any():
            chosen[escaped] = rng.integers(choices, size=escaped.sum())
        return chosen


# The leaders of `python benchmarks/kgmo_constants.py`.
GASES: dict[Thermal, Gas] = {
    "scaled": Gas(
        "scaled",
        6,
        inertia=0.6,
        social=2.5,
        cognitive=1.0,
        speed_limit=0.35,
        heat=0.005,
        collision_rate=0.1,
    ),
    "printed": Gas("printed", 6, inertia=0.6, social=2.0, cognitive=1.5, speed_limit=0.35),
}
# A guide discards the bad moves, so a gas that it steers can afford far more heat.
GUIDED_GASES: dict[Thermal, Gas] = {
    "scaled": replace(
        GASES["scaled"], inertia=0.4, social=2.0, cognitive=0.5, heat=0.1, collision_rate=0.3
    ),
    "printed": GASES["printed"],
}


def reflect(position: np.ndarray) -> np.ndarray:
    """Fold positions into [0, 1], as if they had bounced off the walls."""
    return np.abs((position + 1) % 2 - 1)
