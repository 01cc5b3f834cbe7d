"""A recipe's optimisers, and its learning rate over time."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from facefold.networks.muon import Muon
from facefold.settings.training import Training


def build_optimisers(
    training: Training, weights: Iterable[nn.Parameter], factors: dict[nn.Parameter, float]
) -> list[torch.optim.Optimizer]:
    """Each group's `factor` is its share of the learning rate."""
    filters, others = [], []
    for weight in weights:
        if not weight.requires_grad:
            continue
        if training.optimiser == "muon" and _is_hidden_filter(weight):
            filters.append(weight)
        else:
            others.append(weight)

    def groups(weights: list[nn.Parameter]) -> list[dict[str, Any]]:
        alike: dict[tuple[float, float], list[nn.Parameter]] = {}
        for weight in weights:
            decay = training.weight_decay if weight.ndim > 1 else 0.0
            alike.setdefault((decay, factors.get(weight, 1.0)), []).append(weight)
        return [
            {"params": group, "weight_decay": decay, "factor": factor}
            for (decay, factor), group in alike.items()
        ]

    rate = training.learning_rate
    if training.optimiser == "sgd":
        return [torch.optim.SGD(groups(others), rate, training.momentum)]
    optimisers: list[torch.optim.Optimizer] = []
    if others:
        optimisers.append(torch.optim.AdamW(groups(others), rate, fused=True))
    if filters:
        optimisers.append(Muon(groups(filters), rate, training.weight_decay))
    return optimisers


def learning_rate(training: Training, done: float) -> float:
    """When the share `done` of all steps is taken."""
    if training.schedule == "cosine":
        return training.learning_rate * (1 + math.cos(math.pi * done)) / 2
    if training.schedule == "one-cycle":  # Up over the first tenth, then straight down.
        return training.learning_rate * min(done / 0.1, (1 - done) / 0.9)
    return training.learning_rate


def _is_hidden_filter(weight: Tensor) -> bool:
    """Filters on raw pixels and depthwise ones are too thin to gain from orthogonalising."""
    return weight.ndim == 4 and weight.shape[1] > 3
