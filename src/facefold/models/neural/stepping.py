"""Faster ways to take a step. Where one fails, the training goes on the plain way."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from pytorch_lightning.callbacks import LambdaCallback
from torch import Tensor

from facefold.errors import first_line
from facefold.models.neural.trainer import loss_scale
from facefold.networks.muon import Muon, orthogonalise
from facefold.networks.replay import Replays, side_by_side
from facefold.progress import LOGGED
from facefold.settings.recipe import Recipe

Loss = Callable[[int, Tensor, Tensor], Tensor]  # Of a member, for its inputs and labels.


def steps_together(recipe: Recipe, device: torch.device) -> bool:
    """A user's code may count or draw in Python, which a graph would silently do only once. DDP
    has to see each backward pass."""
    has_own_code = recipe.model.class_ or recipe.training.loss
    return device.type == "cuda" and recipe.training.devices == 1 and not has_own_code


class Together:
    """The forward and backward passes of all members as one graph, and Muon's iteration as
    another. Augmentation and the learning rate, which change from step to step, stay outside."""

    def __init__(self, module: Any, loss: Loss, device: torch.device) -> None:
        self.module, self.loss, self.device = module, loss, device
        self.replays = Replays(device)
        self.weights = [weight for weight in module.parameters() if weight.requires_grad]
        # Not left to the collector, which might free them in the midst of the next training.
        module.trainer.callbacks.append(
            LambdaCallback(
                on_train_end=lambda *_: self.replays.drop(),
                on_exception=lambda *_: self.replays.drop(),
            )
        )
        for optimiser in module.trainer.optimizers:
            if isinstance(optimiser, Muon):
                optimiser.orthogonalise = partial(self.replays.call, orthogonalise)

    def backward(self, batches: Sequence[tuple[Tensor, Tensor]]) -> None:
        """As `manual_backward` on each member's loss for its own batch."""
        trainer, (inputs, labels) = self.module.trainer, zip(*batches, strict=True)
        scale = loss_scale(trainer, self.device)
        losses, gradients = self.replays.call(self._passes, scale, *inputs, *labels)
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = gradient
        for loss in losses.clone():
            for callback in trainer.callbacks:
                callback.on_before_backward(trainer, self.module, loss)

    def _passes(self, scale: Tensor, *tensors: Tensor) -> tuple[Tensor, list[Tensor | None]]:
        count = len(tensors) // 2
        for weight in self.weights:  # A failed capture leaves gradients that were never computed.
            weight.grad = None

        def one_pass(member: int) -> Tensor:
            loss = self.loss(member, tensors[member], tensors[count + member]) * scale
            loss.backward()
            return loss.detach()

        losses = side_by_side(self.device, [partial(one_pass, n) for n in range(count)])
        return torch.stack(losses), [weight.grad for weight in self.weights]


class Compiled:
    """Only for training steps, whose shapes never vary. The weights keep their names."""

    def __init__(self, forward: Callable[[Tensor], Any]) -> None:
        self.plain, self.forward = forward, torch.compile(forward, dynamic=False)

    def __call__(self, inputs: Tensor) -> Any:
        from torch._dynamo.exc import TorchDynamoException

        try:
            return self.forward(inputs)
        except TorchDynamoException as error:
            LOGGED.notice(f"Training goes on without compiling ({first_line(error)}).")
            self.forward = self.plain
            return self.plain(inputs)
