"""Choose KGMO's constants, on the tuning functions only."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import optuna
from functions import TUNING, Problem
from samplers import print_table, run_study
from scipy.stats import rankdata

from facefold import KGMOSampler
from facefold.search.kgmo import GASES, Gas

CONSTANTS = {
    "population": [4, 5, 6, 8, 10],
    "inertia": [0.2, 0.4, 0.6, 0.85, 1.0],
    "social": [1.5, 2.0, 2.5, 3.0],
    "cognitive": [0.5, 1.0, 1.5, 2.0, 3.0],
    "speed_limit": [0.2, 0.35, 0.7],
    "heat": [0.002, 0.005, 0.01, 0.02, 0.05],
    "collision_rate": [0.03, 0.1, 0.3, 1.0],
}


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


def check_guided(seeds: int, trials: int) -> None:
    """The score by which the guided form's constants were chosen. Edit one, and run it again."""
    ratios = []
    for problem in TUNING.values():
        ratios.append([])
        for seed in range(seeds):
            samplers = KGMOSampler(seed=seed, guided=True), optuna.samplers.TPESampler(seed=seed)
            ours, tpe = (run_study(sampler, problem, seed, trials)[0][-1] for sampler in samplers)
            ratios[-1].append((ours + 1e-9) / (tpe + 1e-9))
    columns = {"Function": list(TUNING), "Median": np.median(ratios, axis=1)}
    print_table(f"Guided KGMO's regret over TPE's after {trials} trials:", columns)
    print(f"\nLower in {np.mean(np.less(ratios, 1)):.0%} of the runs.")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--trials", type=int, nargs="+", default=[30, 200], help="the budgets")
    parser.add_argument("--sets", type=int, default=400, help="how many sets of constants to try")
    parser.add_argument("--guided", action="store_true", help="score the guided form instead")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    if args.guided:
        for trials in args.trials:
            check_guided(args.seeds, trials)
    else:
        tune(args.seeds, args.trials, args.sets)


if __name__ == "__main__":
    main()
