"""Temperature scaling: one number that turns scores into honest probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_temperature(scores: np.ndarray, targets: np.ndarray) -> float:
    """The divisor of `scores` (n, classes) that makes the validation `targets` likeliest."""
    # Platt's prior: n right answers must not buy certainty, so a share goes to the runner-up.
    doubt = 1 / (len(targets) + 2)
    rows = np.arange(len(targets))
    rivals = scores.copy()
    rivals[rows, targets] = -np.inf
    runners_up = rivals.argmax(1)
    learnable = scores[rows, targets] > -100  # Not so for a class that training lacked.

    def loss(log_temperature: float) -> float:
        logs = log_softmax(scores / np.exp(log_temperature), 1)
        each = (1 - doubt) * logs[rows, targets] + doubt * logs[rows, runners_up]
        return -each[learnable].sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 3), method="bounded").x))
