"""Compare KGMO with Optuna's samplers on standard test functions with shifted optima."""

import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from functions import REPORTED, Problem
from optuna.samplers import BaseSampler, CmaEsSampler, GPSampler, RandomSampler, TPESampler
from scipy.stats import wilcoxon

from facefold import KGMOSampler
from facefold.files import read_json, write_json

GP_TRIALS = 30  # Its cost grows quickly, so it runs no further.


def run_study(
    sampler: BaseSampler, problem: Problem, seed: int, trials: int
) -> tuple[np.ndarray, np.ndarray]:
    """The least regret and the CPU seconds up to each trial, Optuna's bookkeeping included."""
    optimum = problem.optimum(seed)
    names = [f"x{i}" for i in range(problem.dimensions)]
    study = optuna.create_study(sampler=sampler)
    regrets, seconds = [], []
    start = time.process_time()
    for _ in range(trials):
        trial = study.ask()
        position = np.array([trial.suggest_float(name, 0, 1) for name in names])
        regrets.append(float(problem.regret(position, optimum)))
        study.tell(trial, regrets[-1])
        seconds.append(time.process_time() - start)
    return np.minimum.accumulate(regrets), np.array(seconds)


class Idle(BaseSampler):
    """Does no work: its time is what Optuna and the test function cost under any sampler."""

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict:
        return {}

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> dict:
        return {}

    def sample_independent(self, study: Any, trial: Any, name: str, distribution: Any) -> float:
        return 0.5


BASELINES = {"random": RandomSampler, "TPE": TPESampler, "CMA-ES": CmaEsSampler}
OURS = {
    "KGMO": KGMOSampler,
    "KGMO as printed": partial(KGMOSampler, thermal="printed"),
    "guided KGMO": partial(KGMOSampler, guided=True),
}
SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    **BASELINES,
    **OURS,
    "GP": GPSampler,
    "idle": lambda seed: Idle(),
}


def run_seed(name: str, seed: int, trials: int, cache: Path | None) -> np.ndarray:
    """(functions, regret or seconds, trials). Only Optuna's samplers are cached."""
    file = f"optuna-{optuna.__version__}/{name}-{seed}-{trials}.json"
    path = cache / file if cache and name not in OURS else None
    if path and path.exists():
        return np.array(read_json(path))
    make = SAMPLERS[name]
    runs = np.array([run_study(make(seed=seed), p, seed, trials) for p in REPORTED.values()])
    if path:
        write_json(path, runs.tolist())
    return runs


def run_all(seeds: int, gp_seeds: int, trials: int, cache: Path | None) -> dict[str, np.ndarray]:
    """By sampler, (regret or seconds, functions, seeds, trials).

    The samplers take turns, so that other load on the machine falls on all of them alike.
    """
    runs: dict[str, list[np.ndarray]] = {name: [] for name in SAMPLERS}
    for seed, name in product(range(seeds), SAMPLERS):
        if name != "GP":
            runs[name].append(run_seed(name, seed, trials, cache))
        elif seed < gp_seeds:
            runs[name].append(run_seed(name, seed, min(trials, GP_TRIALS), cache))
    return {name: np.transpose(own, (2, 1, 0, 3)) for name, own in runs.items() if own}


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


def show(runs: dict[str, np.ndarray], budget: int) -> None:
    ends = {name: own[..., budget - 1] for name, own in runs.items() if own.shape[-1] >= budget}
    regrets = {name: end[0] for name, end in ends.items() if name != "idle"}
    functions = {"Function": list(REPORTED), "d": [p.dimensions for p in REPORTED.values()]}
    medians = {name: np.median(regret, axis=1) for name, regret in regrets.items()}
    against = {f"{name} against TPE": verdicts(regrets[name], regrets["TPE"]) for name in OURS}
    print_table(f"Median regret after {budget} trials:", functions | medians | against)
    print()
    for ours, theirs in product(OURS, BASELINES):
        words = [verdict.split()[0] for verdict in verdicts(regrets[ours], regrets[theirs])]
        better, worse = words.count("better"), words.count("worse")
        print(f"- {ours} against {theirs}: better on {better}, worse on {worse}.")
    if "GP" in regrets:  # Too few seeds for a test.
        shared = regrets["GP"].shape[1]
        lower = (regrets["guided KGMO"][:, :shared] < regrets["GP"]).sum()
        print(f"- guided KGMO against GP: lower regret in {lower} of {regrets['GP'].size} runs.")

    ms = {name: [1000 * np.median(end[1], axis=1).mean() / budget] for name, end in ends.items()}
    print_table(f"CPU milliseconds a trial, over {budget} trials:", ms)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--gp-seeds", type=int, default=3, help="the first N seeds also run GP")
    parser.add_argument("--trials", type=int, nargs="+", default=[30, 200], help="budgets to show")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the baselines' runs")
    args = parser.parse_args()
    if args.seeds < 2 or min(args.trials) < 1:
        parser.error("give at least 2 seeds and 1 trial")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    runs = run_all(args.seeds, args.gp_seeds, max(args.trials), args.cache)
    for budget in args.trials:
        show(runs, budget)


if __name__ == "__main__":
    main()
