"""The Lightning module that trains a network as its recipe says."""

import math
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from facefold.models.neural.augmentation import Augmentation
from facefold.models.neural.batches import Batch
from facefold.models.neural.losses import CrossEntropy, OwnLoss, disagreement
from facefold.models.neural.own_code import Sizes
from facefold.models.neural.stepping import Compiled, Together, steps_together
from facefold.networks.averaging import MovingAverage
from facefold.networks.ensemble import members
from facefold.networks.layers import freeze, rate_factors
from facefold.networks.optimisers import build_optimisers, learning_rate
from facefold.networks.tensors import to_inputs
from facefold.settings.recipe import Recipe


class ExpressionModule(pl.LightningModule):
    def __init__(
        self, network: nn.Module, recipe: Recipe, sizes: Sizes, steps: int, device: torch.device
    ) -> None:
        """`steps` make an epoch."""
        super().__init__()
        training = recipe.training
        self.automatic_optimization = False  # Muon and Adam step together.
        self.network, self.recipe, self.steps = network.train(), recipe, steps
        self.members: list[Any] = members(network)
        if training.freeze and not recipe.model.frozen:
            for member in self.members:
                freeze(member, training.freeze)
        self.average = MovingAverage(network, training.ema) if training.ema else None
        self.augmentation = Augmentation(training, sizes, device)
        self.cross_entropy = CrossEntropy(sizes.class_weights, training.label_smoothing)
        self.own_losses: Any = nn.ModuleList()
        if training.loss:
            self.own_losses.extend(OwnLoss(recipe, sizes, member) for member in self.members)

        self.with_features = any(loss.needs_features for loss in self.own_losses)
        self.forwards: list[Any] = [
            member.outputs if self.with_features else member for member in self.members
        ]
        if training.compile:
            self.forwards = [Compiled(forward) for forward in self.forwards]
        self.together: Together | None = None

    def on_train_start(self) -> None:
        if steps_together(self.recipe, self.device):
            self.together = Together(self, partial(self._loss, columns={}), self.device)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        training = self.recipe.training
        factors: dict[nn.Parameter, float] = {}
        for member in self.members:
            factors |= rate_factors(member, training.backbone_factor, training.layer_decay)
        return build_optimisers(training, self.parameters(), factors)

    def training_step(self, batch: Batch, step: int) -> None:
        values, labels, columns = batch
        inputs = to_inputs(values, self.recipe.input.size)
        done = (self.current_epoch + (step + 0.5) / self.steps) / self.recipe.training.epochs
        batches = (self.augmentation(inputs, labels, done) for _ in self.members)
        if self.together:
            self.together.backward(list(batches))
        else:
            for number, (changed, changed_labels) in enumerate(batches):
                self.manual_backward(self._loss(number, changed, changed_labels, columns))
        rate = learning_rate(self.recipe.training, done)
        optimisers: Any = self.optimizers()
        for optimiser in optimisers if isinstance(optimisers, list) else [optimisers]:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["factor"]
            optimiser.step()
            optimiser.zero_grad()
        if self.average is not None:
            self.average.update(self.current_epoch * self.steps + step)

    def _loss(
        self, member: int, inputs: Tensor, labels: Tensor, columns: dict[str, Tensor]
    ) -> Tensor:
        model, training, count = self.recipe.model, self.recipe.training, len(inputs)
        mirrored = 0
        if training.flip_consistency and not model.frozen:  # Mirror images join the same pass.
            mirrored = math.ceil(training.flip_share * count)
            inputs = torch.cat([inputs, inputs[:mirrored].flip(-1)])
        logits, features = self.forwards[member](inputs), None
        if self.with_features:
            logits, features = logits[0], logits[1][:count]
        if self.own_losses:
            loss = self.own_losses[member](logits[:count], labels, features, columns)
        else:
            loss = self.cross_entropy(logits[:count], labels)
        if mirrored:
            gap = disagreement(logits[:mirrored], logits[count:])
            loss = loss + training.flip_consistency * gap
        if training.auxiliary and not (model.frozen or model.class_):
            by_frame = self.members[member].encoder.auxiliary_logits
            auxiliary = by_frame.unflatten(0, inputs.shape[:2]).mean(1)
            loss = loss + training.auxiliary * self.cross_entropy(auxiliary[:count], labels)
        return loss
