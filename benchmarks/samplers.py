"""Compare KGMO with random search and TPE on standard test functions with shifted optima."""

import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from numpy import cos, exp, pi, sin, sqrt
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from scipy.stats import rankdata, wilcoxon

from facefold import KGMOSampler
from facefold.files import read_json, write_json
from facefold.search.kgmo import GASES, Gas


@dataclass(frozen=True)
class Problem:
    """`function` maps (..., dimensions) to (...), and its least value is 0, at the origin."""

    function: Callable[[np.ndarray], np.ndarray]
    dimensions: int
    width: float

    def optimum(self, seed: int) -> np.ndarray:
        """Where in the unit box the optimum lies: anywhere but the outer tenth of each side."""
        return np.random.default_rng([2014, self.dimensions, seed]).uniform(
            0.1, 0.9, self.dimensions
        )

    def regret(self, position: np.ndarray, optimum: np.ndarray) -> np.ndarray:
        return self.function((position - optimum) * self.width)


def index(z: np.ndarray) -> np.ndarray:
    return np.arange(1, z.shape[-1] + 1)


def griewank(z: np.ndarray) -> np.ndarray:
    return 1 + (z**2).sum(-1) / 4000 - cos(z / sqrt(index(z))).prod(-1)


def levy(z: np.ndarray) -> np.ndarray:
    w = 1 + z / 4
    head, last = w[..., :-1], w[..., -1]
    middle = ((head - 1) ** 2 * (1 + 10 * sin(pi * head + 1) ** 2)).sum(-1)
    return sin(pi * w[..., 0]) ** 2 + middle + (last - 1) ** 2 * (1 + sin(2 * pi * last) ** 2)


def rastrigin(z: np.ndarray) -> np.ndarray:
    return (z**2 + 10 - 10 * cos(2 * pi * z)).sum(-1)


def rosenbrock(z: np.ndarray) -> np.ndarray:
    x = z + 1
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + z[..., :-1] ** 2).sum(-1)


def ackley(z: np.ndarray) -> np.ndarray:
    return 20 + np.e - 20 * exp(-0.2 * sqrt((z**2).mean(-1))) - exp(cos(2 * pi * z).mean(-1))


def styblinski_tang(z: np.ndarray) -> np.ndarray:
    x = z - 2.903534027771177
    return ((x**4 - 16 * x**2 + 5 * x) / 2 + 39.16616570377142).sum(-1)


def zakharov(z: np.ndarray) -> np.ndarray:
    weighted = (0.5 * index(z) * z).sum(-1)
    return (z**2).sum(-1) + weighted**2 + weighted**4


def dixon_price(z: np.ndarray) -> np.ndarray:
    i = index(z)
    x = z + 2.0 ** (2.0 ** (1 - i) - 1)
    return (x[..., 0] - 1) ** 2 + (i[1:] * (2 * x[..., 1:] ** 2 - x[..., :-1]) ** 2).sum(-1)


REPORTED = {
    "Griewank": Problem(griewank, 1, 1200),
    "Levy": Problem(levy, 2, 20),
    "Rastrigin": Problem(rastrigin, 3, 10.24),
    "Rosenbrock": Problem(rosenbrock, 4, 15),
    "Ackley": Problem(ackley, 5, 65.536),
    "Styblinski-Tang": Problem(styblinski_tang, 6, 10),
    "Zakharov": Problem(zakharov, 7, 15),
    "Schwefel 1.2": Problem(lambda z: (z.cumsum(-1) ** 2).sum(-1), 8, 200),
    "Dixon-Price": Problem(dixon_price, 9, 20),
    "Sphere": Problem(lambda z: (z**2).sum(-1), 10, 10.24),
}


def salomon(z: np.ndarray) -> np.ndarray:
    radius = sqrt((z**2).sum(-1))
    return 1 - cos(2 * pi * radius) + radius / 10


def schaffer(z: np.ndarray) -> np.ndarray:
    radius = np.hypot(z[..., :-1], z[..., 1:])
    return (sqrt(radius) * (1 + sin(50 * radius**0.2) ** 2)).mean(-1) ** 2


def bohachevsky(z: np.ndarray) -> np.ndarray:
    a, b = z[..., :-1], z[..., 1:]
    return (a**2 + 2 * b**2 + 0.7 - 0.3 * cos(3 * pi * a) - 0.4 * cos(4 * pi * b)).sum(-1)


def powell(z: np.ndarray) -> np.ndarray:
    a, b, c, d = (z[..., i::4] for i in range(4))
    return ((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4).sum(-1)


def camel(z: np.ndarray) -> np.ndarray:
    a, b = z[..., 0], z[..., 1]
    return 2 * a**2 - 1.05 * a**4 + a**6 / 6 + a * b + b**2


def happy_cat(z: np.ndarray) -> np.ndarray:
    squares, n = ((z - 1) ** 2).sum(-1), z.shape[-1]
    return np.abs(squares - n) ** 0.25 + (squares / 2 + (z - 1).sum(-1)) / n + 0.5


# The only functions on which constants are chosen.
TUNING = {
    "Salomon": Problem(salomon, 1, 200),
    "Three-hump camel": Problem(camel, 2, 10),
    "Schaffer 7": Problem(schaffer, 3, 200),
    "Powell": Problem(powell, 4, 9),
    "Alpine 1": Problem(lambda z: np.abs(z * sin(z) + z / 10).sum(-1), 5, 20),
    "Bohachevsky": Problem(bohachevsky, 6, 30),
    "Schwefel 2.21": Problem(lambda z: np.abs(z).max(-1), 7, 200),
    "Happy cat": Problem(happy_cat, 8, 40),
    "Different powers": Problem(lambda z: (np.abs(z) ** (index(z) + 1)).sum(-1), 9, 2),
    "Schwefel 2.22": Problem(lambda z: np.abs(z).sum(-1) + np.abs(z).prod(-1), 10, 20),
}
CONSTANTS = {
    "population": [4, 5, 6, 8, 10],
    "inertia": [0.2, 0.4, 0.6, 0.85, 1.0],
    "social": [1.5, 2.0, 2.5, 3.0],
    "cognitive": [0.5, 1.0, 1.5, 2.0, 3.0],
    "speed_limit": [0.2, 0.35, 0.7],
    "heat": [0.002, 0.005, 0.01, 0.02, 0.05],
    "collision_rate": [0.03, 0.1, 0.3, 1.0],
}


def run_study(
    sampler: BaseSampler, problem: Problem, seed: int, trials: int
) -> tuple[list[float], float]:
    """Each trial's regret, and the CPU seconds a trial, Optuna's own bookkeeping included."""
    optimum = problem.optimum(seed)
    names = [f"x{i}" for i in range(problem.dimensions)]
    study = optuna.create_study(sampler=sampler)
    regrets = []
    start = time.process_time()
    for _ in range(trials):
        trial = study.ask()
        position = np.array([trial.suggest_float(name, 0, 1) for name in names])
        regrets.append(float(problem.regret(position, optimum)))
        study.tell(trial, regrets[-1])
    return regrets, (time.process_time() - start) / trials


class Idle(BaseSampler):
    """Does no work: its time is what Optuna and the test function cost under any sampler."""

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict:
        return {}

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> dict:
        return {}

    def sample_independent(self, study: Any, trial: Any, name: str, distribution: Any) -> float:
        return 0.5


BASELINES = {"random": RandomSampler, "TPE": TPESampler}
SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    **BASELINES,
    "KGMO": KGMOSampler,
    "KGMO as printed": partial(KGMOSampler, thermal="printed"),
}


def best_so_far(sampler: str, name: str, seeds: int, trials: int, cache: Path | None) -> np.ndarray:
    """The least regret up to each trial: (seeds, trials). Only baselines are cached."""
    runs = []
    for seed in range(seeds):
        file = f"optuna-{optuna.__version__}/{sampler}-{name}-{seed}-{trials}.json"
        path = cache / file if cache and sampler in BASELINES else None
        if path and path.exists():
            regrets = read_json(path)
        else:
            regrets, _ = run_study(SAMPLERS[sampler](seed=seed), REPORTED[name], seed, trials)
            if path:
                write_json(path, regrets)
        runs.append(regrets)
    return np.minimum.accumulate(runs, axis=1)


def verdicts(ours: np.ndarray, theirs: np.ndarray) -> list[str]:
    """Wilcoxon's test on (functions, seeds), paired by seed: two-sided, 5%, Holm over functions."""
    lower = wilcoxon(ours, theirs, axis=1, alternative="less").pvalue
    p = wilcoxon(ours, theirs, axis=1).pvalue
    order = np.argsort(p)
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    words = np.where(p < 0.05, np.where(lower < 0.5, "better", "worse"), "unclear")
    return [f"{word} ({value:.3g})" for word, value in zip(words, p, strict=True)]


def print_table(title: str, columns: dict[str, Sequence]) -> None:
    print(f"\n{title}\n")
    for row in [columns, ["---"] * len(columns), *zip(*columns.values(), strict=True)]:
        print("|", " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row), "|")


def compare(seeds: int, budgets: Sequence[int], cache: Path | None) -> None:
    curves = {
        sampler: np.array([best_so_far(sampler, f, seeds, max(budgets), cache) for f in REPORTED])
        for sampler in SAMPLERS
    }
    for budget in budgets:
        regrets = {sampler: curve[..., budget - 1] for sampler, curve in curves.items()}
        columns = {"Function": list(REPORTED), "d": [p.dimensions for p in REPORTED.values()]}
        columns |= {sampler: np.median(regret, axis=1) for sampler, regret in regrets.items()}
        for baseline in BASELINES:
            columns[f"KGMO against {baseline}"] = verdicts(regrets["KGMO"], regrets[baseline])
        print_table(f"Median regret after {budget} trials:", columns)
        print()
        for ours, theirs in product(["KGMO", "KGMO as printed"], BASELINES):
            words = [verdict.split()[0] for verdict in verdicts(regrets[ours], regrets[theirs])]
            better, worse = words.count("better"), words.count("worse")
            print(f"- {ours} against {theirs}: better on {better}, worse on {worse}.")


def measure_time(seeds: int, trials: int) -> None:
    """The samplers take turns, so that other load on the machine falls on all of them alike."""
    samplers = {"idle": lambda seed: Idle(), **SAMPLERS}
    seconds = [
        [
            [run_study(make(seed=seed), problem, seed, trials)[1] for make in samplers.values()]
            for problem in REPORTED.values()
        ]
        for seed in range(seeds)
    ]
    whole = 1000 * np.median(seconds, axis=0)  # (functions, samplers)
    ms = dict(zip(samplers, np.vstack([whole, whole.mean(axis=0)]).T, strict=True))
    ratios = {
        "KGMO / TPE": ms["KGMO"] / ms["TPE"],
        "KGMO / TPE, less idle": (ms["KGMO"] - ms["idle"]) / (ms["TPE"] - ms["idle"]),
    }
    dimensions = [*(problem.dimensions for problem in REPORTED.values()), "mean"]
    print_table("CPU milliseconds a trial:", {"d": dimensions, **ms, **ratios})


def simulate(gas: Gas, problem: Problem, optima: np.ndarray, trials: int) -> np.ndarray:
    """KGMO without Optuna, one swarm for each of `optima`. Least regret so far: (trials, seeds)."""
    rng = np.random.default_rng(0)
    position = rng.random((gas.population, *optima.shape))
    velocity, own_best = np.zeros_like(position), position.copy()
    own_regret = np.full(position.shape[:2], np.inf)
    curve = []
    for trial in range(trials):
        generation, j = divmod(trial, gas.population)
        if generation:
            best = own_best[own_regret.argmin(axis=0), np.arange(len(optima))]
            moved = gas.move(generation, position[j], velocity[j], own_best[j], best, rng)
            position[j], velocity[j] = moved, moved - position[j]
        regret = problem.regret(position[j], optima)
        improved = regret < own_regret[j]
        own_best[j, improved], own_regret[j, improved] = position[j, improved], regret[improved]
        curve.append(own_regret.min(axis=0))
    return np.array(curve)


def tune(seeds: int, budgets: Sequence[int], candidates: int) -> None:
    """Try random constants in both forms, and order them by mean rank on the tuning functions."""
    rng = np.random.default_rng(0)
    gases: list[Gas] = []
    for _ in range(candidates):
        constants = {name: rng.choice(values).item() for name, values in CONSTANTS.items()}
        scaled = Gas("scaled", **constants)
        printed = replace(scaled, thermal="printed", heat=0.0, collision_rate=0.0)
        gases += [gas for gas in (scaled, printed) if gas not in gases]
    regrets = []
    for problem in TUNING.values():
        optima = np.array([problem.optimum(seed) for seed in range(seeds)])
        rows = np.array(budgets) - 1
        regrets.append([simulate(gas, problem, optima, max(budgets))[rows] for gas in gases])
    ranks = rankdata(regrets, axis=1).mean(axis=(0, 2, 3)) / len(gases)
    for thermal in GASES:
        leaders = [i for i in np.argsort(ranks) if gases[i].thermal == thermal][:5]
        columns = {name: [getattr(gases[i], name) for i in leaders] for name in CONSTANTS}
        print_table(f"Best constants, {thermal}:", columns | {"mean rank": ranks[leaders]})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--trials", type=int, nargs="+", default=[30, 200], help="budgets to show")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the baselines' regrets")
    parser.add_argument("--tune", type=int, metavar="N", help="try N sets of constants instead")
    args = parser.parse_args()
    if args.seeds < 2 or min(args.trials) < 1:
        parser.error("give at least 2 seeds and 1 trial")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    if args.tune:
        tune(args.seeds, args.trials, args.tune)
    else:
        compare(args.seeds, args.trials, args.cache)
        measure_time(min(args.seeds, 5), max(args.trials))


if __name__ == "__main__":
    main()
