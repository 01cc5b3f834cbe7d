"""An exponential moving average of a network's weights."""

import copy
from functools import cached_property

import torch
from torch import Tensor, nn


class MovingAverage(nn.Module):
    """`network` is a copy that follows the trained one. It is a module, so checkpoints hold it.

    Normalisation statistics are averaged like the weights, so that the two belong together.
    """

    def __init__(self, trained: nn.Module, decay: float) -> None:
        super().__init__()
        self.network = copy.deepcopy(trained).requires_grad_(False).eval()
        self.trained_state, self.decay = trained.state_dict, decay

    def update(self, step: int) -> None:
        """After the step of this number, from 0."""
        # Early on it spans a tenth of the steps so far, or a short training would keep its start.
        decay = min(self.decay, step / (step + 10))
        averages, values = self._tensors
        torch._foreach_lerp_(averages, values, 1 - decay)

    @cached_property
    def _tensors(self) -> tuple[list[Tensor], list[Tensor]]:
        """Looked up at the first step, when both networks are on their device."""
        averages, values = self.network.state_dict(), self.trained_state()
        # Weights that layers share have several keys, and must move only once.
        floats = {
            value.data_ptr(): key for key, value in values.items() if value.is_floating_point()
        }
        return [averages[key] for key in floats.values()], [values[key] for key in floats.values()]
