"""Muon (Jordan et al., 2024): momentum whose update is orthogonalised for each weight matrix.

`torch.optim.Muon` takes no convolution filters and iterates in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], lr: float, weight_decay: float) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})
        self.orthogonalise: Callable[[Tensor], Tensor] = orthogonalise  # Or a replay of it.

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                # Weights of one shape go together: a GPU's cost here is the number of calls.
                alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
                for weight in group["params"]:
                    if weight.grad is not None:
                        alike[weight.shape].append(weight)
                for weights in alike.values():
                    self._update(weights, group["lr"], group["weight_decay"])
        return loss

    def _update(self, weights: list[Tensor], rate: float, decay: float) -> None:
        steps = self._nesterov(weights)
        updates = self.orthogonalise(steps.flatten(2)).reshape(steps.shape).movedim(-1, 2)
        # Scaled to the size of an Adam step, so that one learning rate serves both optimisers.
        scale = 0.2 * max(steps.flatten(2).shape[1:]) ** 0.5
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, updates.unbind(), alpha=-rate * scale)

    def _nesterov(self, weights: list[Tensor]) -> Tensor:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradients: list[Any] = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        steps = torch._foreach_lerp(gradients, momenta, _MOMENTUM)
        return torch.stack([step.movedim(1, -1) for step in steps])  # As channels-last lies.


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move every singular value of (B, m, n) matrices near 1 by five Newton-Schulz steps.

    The steps run on the small square Gram matrix, so the wide matrix is multiplied twice, not ten
    times.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    with torch.autocast(matrices.device.type, enabled=False):
        matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
        gram = matrices @ matrices.mT
        product = None
        for remaining in reversed(range(5)):
            factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            factor.diagonal(dim1=1, dim2=2).add_(3.4445)
            product = factor if product is None else factor @ product
            if remaining:
                gram = factor @ gram @ factor
        assert product is not None
        return product @ matrices
