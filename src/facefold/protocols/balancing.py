"""Equal classes by repeating samples."""

import numpy as np


def oversample(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Places in `labels`: all once, then random repeats until each class equals the largest."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    largest = max(map(len, members))
    repeats = [rng.choice(places, largest - len(places)) for places in members]
    return np.concatenate([np.arange(len(labels)), *repeats])
