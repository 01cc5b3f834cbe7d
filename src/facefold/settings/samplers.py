"""The values of `search.sampler`, and what the rest of the package must know of each."""

from dataclasses import dataclass, field
from typing import Any, Literal

POPULATION = 5  # The trials that all samplers share, and a generation of KGMO or CMA-ES.
KGMO = "facefold.search.sampler:KGMOSampler"


@dataclass(frozen=True)
class Sampler:
    reference: str  # An Optuna sampler, as module:Name. It takes `seed` and `args`.
    args: dict[str, Any] = field(default_factory=dict)
    # The trials that can run side by side, as their settings hardly depend on each other's scores.
    parallel: Literal["all", "start", "generation", "molecules"] = "start"
    ignores_pruned: bool = False
    ranges_only: bool = False
    libraries: tuple[str, ...] = ("optuna",)


SAMPLERS = {
    "random": Sampler("optuna.samplers:RandomSampler", parallel="all"),
    "tpe": Sampler("optuna.samplers:TPESampler", {"n_startup_trials": POPULATION}),
    "gp": Sampler(
        "optuna.samplers:GPSampler",
        {"n_startup_trials": POPULATION},
        ignores_pruned=True,
        libraries=("optuna", "scipy", "torch"),
    ),
    "cmaes": Sampler(
        "optuna.samplers:CmaEsSampler",
        {"popsize": POPULATION},
        parallel="generation",
        ignores_pruned=True,
        ranges_only=True,
        libraries=("optuna", "cmaes"),
    ),
    "kgmo": Sampler(KGMO, {"population": POPULATION}, parallel="molecules"),
    "kgmo-guided": Sampler(KGMO, {"population": POPULATION, "guided": True}),
}


def is_kgmo(name: str) -> bool:
    return name in SAMPLERS and SAMPLERS[name].reference == KGMO
