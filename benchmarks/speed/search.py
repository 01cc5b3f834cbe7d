"""What a study costs apart from its objective. benchmarks/samplers.py compares what it finds."""

import optuna

from benchmarks.speed.timing import seconds
from facefold import KGMOSampler


def run(bench):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    trials = 50 * bench.scale

    def objective(trial):
        return sum((trial.suggest_float(f"x{n}", -5, 5) - 1) ** 2 for n in range(5))

    def study(sampler):
        return seconds(
            lambda: optuna.create_study(sampler=sampler(seed=0)).optimize(objective, trials), 3
        )

    what = f"KGMO study of {trials} trials in 5 dimensions"
    bench.show(what, study(KGMOSampler), "Optuna's TPE", study(optuna.samplers.TPESampler))
