"""Muon (Jordan et al., 2024): momentum whose update is orthogonalised for each weight matrix.

`torch.optim.Muon` takes no convolution filters and iterates in bfloat16, which most CPUs emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weight in group["params"]:
                    if weight.grad is not None:
                        self._update(weight, group["lr"], group["weight_decay"])
        return loss

    def _update(self, weight: Tensor, rate: float, decay: float) -> None:
        assert weight.grad is not None
        if not self.state[weight]:
            self.state[weight]["momentum"] = torch.zeros_like(weight)
        momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
        nesterov = weight.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)  # As channels-last lies.
        update = orthogonalise(nesterov.flatten(1)).reshape(nesterov.shape).movedim(-1, 1)
        # Scaled to the size of an Adam step, so that one learning rate serves both optimisers.
        scale = 0.2 * max(len(weight), weight[0].numel()) ** 0.5
        weight.mul_(1 - rate * decay).add_(update, alpha=-rate * scale)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Move every singular value near 1 by five Newton-Schulz steps.

    The steps run on the small square Gram matrix, so the wide matrix is multiplied twice, not ten
    times.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    with torch.autocast(matrix.device.type, enabled=False):
        matrix = matrix / (matrix.norm() + 1e-7)
        gram = matrix @ matrix.T
        product = None
        for remaining in reversed(range(5)):
            factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            factor.diagonal().add_(3.4445)
            product = factor if product is None else factor @ product
            if remaining:
                gram = factor @ gram @ factor
        assert product is not None
        return product @ matrix
