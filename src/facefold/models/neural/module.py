"""The one Lightning module that trains every network."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from scipy.special import log_softmax
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from facefold.models.estimator import DivergedError, Epoch
from facefold.models.neural.batches import Epochs, to_inputs
from facefold.models.neural.fitted import FittedNetwork
from facefold.models.subset import Subset
from facefold.networks.augment import augment, mix, shrink
from facefold.networks.ensemble import members
from facefold.networks.muon import Muon
from facefold.settings.recipe import Recipe

_SMALL_SHARE = 0.6  # Of a training, spent at `training.start_size`.


class ExpressionModule(pl.LightningModule):
    """Trains a network and keeps the weights of the epoch that validates best.

    `on_epoch` is given each epoch's figures, and stops the training by returning True.
    """

    def __init__(
        self,
        network: nn.Module,
        recipe: Recipe,
        epochs: Epochs,
        validation: Subset,
        on_epoch: Callable[[Epoch], bool | None],
        compiled: bool = False,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False  # Muon and Adam step together.
        self.network, self.recipe, self.epochs = network, recipe, epochs
        self.validation, self.on_epoch = validation, on_epoch
        # Only training steps, whose shapes never vary, are compiled; the weights keep their names.
        self.forwards: dict[nn.Module, Callable[[Tensor], Tensor]] = {
            member: torch.compile(member, dynamic=False) if compiled else member
            for member in members(network)
        }
        weights = None
        if recipe.training.balance == "weights":
            weights = torch.tensor(epochs.train.class_weights(), dtype=torch.float32)
        self.register_buffer("class_weights", weights, persistent=False)
        self.curve: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}
        self.losses: list[Tensor] = []

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        training = self.recipe.training
        rate, decay = training.learning_rate, training.weight_decay
        weights = [p for p in self.network.parameters() if p.requires_grad]
        filters = [p for p in weights if training.optimiser == "muon" and _is_hidden_filter(p)]
        others = [p for p in weights if all(p is not taken for taken in filters)]
        groups = [
            {"params": [p for p in others if p.ndim > 1], "weight_decay": decay},
            {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0.0},
        ]
        adam = torch.optim.AdamW(groups, rate, fused=True)
        return [adam, Muon(filters, rate, decay)] if filters else [adam]

    def training_step(self, batch: tuple[Tensor, Tensor], step: int) -> None:
        values, shares = batch
        inputs = to_inputs(values, self.recipe.input.size)
        done = (self.current_epoch + (step + 0.5) / len(self.epochs)) / self.recipe.training.epochs
        for member in members(self.network):
            loss = self._member_loss(member, *self._varied(inputs, shares, done))
            self.manual_backward(loss)
            self.losses.append(loss.detach())
        rate = self._rate(done)
        optimisers: Any = self.optimizers()
        for optimiser in optimisers if isinstance(optimisers, list) else [optimisers]:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()

    def on_train_epoch_end(self) -> None:
        """Of several processes, the first alone validates, and tells the others whether to stop."""
        trainer = self.trainer
        loss, self.losses = trainer.strategy.reduce(torch.stack(self.losses).mean()).item(), []
        stop = trainer.is_global_zero and bool(self.on_epoch(self._validate(loss)))
        trainer.should_stop = trainer.strategy.broadcast(stop)
        self.epochs.number += 1

    def _validate(self, loss: float) -> Epoch:
        fitted = FittedNetwork(self.network, self.recipe, self.device)
        scores = fitted.scores(self.validation.features, self.validation.rows, views=False)
        self.network.train()
        if not (np.isfinite(loss) and np.isfinite(scores).all()):
            raise DivergedError(
                f"Training diverged in epoch {self.current_epoch + 1}; lower "
                f"training.learning_rate from {self.recipe.training.learning_rate:g}."
            )
        targets = self.validation.targets
        epoch = {
            "epoch": self.current_epoch + 1,
            "train_loss": loss,
            "validation_loss": -float(log_softmax(scores, 1)[range(len(scores)), targets].mean()),
            "validation_accuracy": float((scores.argmax(1) == targets).mean()),
        }
        epoch["validation_score"] = epoch["validation_accuracy"]
        self.curve.append(epoch)
        if best_epoch(self.curve) is epoch:
            self.best_weights = copy.deepcopy(self.network.state_dict())
        return epoch

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(curve=self.curve, best_weights=self.best_weights)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.curve, self.best_weights = checkpoint["curve"], checkpoint["best_weights"]
        self.epochs.number = len(self.curve)

    def _varied(self, inputs: Tensor, shares: Tensor, done: float) -> tuple[Tensor, Tensor]:
        training = self.recipe.training
        with torch.autocast(self.device.type, enabled=False):
            if inputs.ndim == 5:
                inputs = augment(inputs, training.augment)
                if done < _SMALL_SHARE and training.start_size:
                    inputs = shrink(inputs, min(training.start_size, inputs.shape[-1]))
            return mix(inputs, shares, training.mixup) if training.mixup else (inputs, shares)

    def _member_loss(self, member: nn.Module, inputs: Tensor, shares: Tensor) -> Tensor:
        loss = self._loss(self.forwards[member](inputs), shares)
        if (weight := self.recipe.training.auxiliary) and not self.recipe.model.frozen:
            logits = member.get_submodule("encoder").auxiliary_logits
            assert isinstance(logits, Tensor)
            loss = loss + weight * self._loss(logits.unflatten(0, inputs.shape[:2]).mean(1), shares)
        return loss

    def _loss(self, logits: Tensor, shares: Tensor) -> Tensor:
        weights: Any = self.class_weights
        smoothing = self.recipe.training.label_smoothing
        return cross_entropy(logits.float(), shares, weights, label_smoothing=smoothing)

    def _rate(self, done: float) -> float:
        """Constant, or one cycle: up over the first tenth of the steps, then straight down."""
        training = self.recipe.training
        if training.schedule == "constant":
            return training.learning_rate
        return training.learning_rate * min(done / 0.1, (1 - done) / 0.9)


def best_epoch(curve: list[Epoch]) -> Epoch:
    return max(curve, key=lambda epoch: (epoch["validation_score"], -epoch["validation_loss"]))


def _is_hidden_filter(weight: Tensor) -> bool:
    """Filters on raw pixels and depthwise ones are too thin to gain from orthogonalising."""
    return weight.ndim == 4 and weight.shape[1] > 3
