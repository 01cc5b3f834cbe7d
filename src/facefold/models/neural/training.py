"""Training one network on one fold."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from facefold.errors import UserError
from facefold.models.estimator import OnEpoch
from facefold.models.lightning import lightning_package
from facefold.models.neural.augmentation import Augmentation
from facefold.models.neural.batches import Epochs
from facefold.models.neural.building import build_network
from facefold.models.neural.callbacks import Checkpoints, Validation, as_callback, best_epoch
from facefold.models.neural.fitted import FittedNetwork
from facefold.models.neural.module import ExpressionModule
from facefold.models.neural.own_code import Sizes, explained
from facefold.models.neural.own_module import TrainingBatches, ValidationBatches
from facefold.models.neural.ranks import other_ranks
from facefold.models.neural.trainer import quiet_trainer, repeatably
from facefold.models.subset import Subset
from facefold.networks.hardware import best_device
from facefold.networks.process import seed_generators
from facefold.settings.recipe import Recipe

CHECKPOINT_SECONDS = 10.0  # The most work, beyond one epoch, that an interruption can cost.


def fit_network(
    recipe: Recipe,
    train: Subset,
    validation: Subset,
    seed: int,
    on_epoch: OnEpoch = lambda epoch: None,
    checkpoint: Path | None = None,
    template: Any = None,
    trains_itself: bool = False,
) -> FittedNetwork:
    """The network as it was in its best epoch. It goes on from `checkpoint` if that exists.

    A `template` that `trains_itself` is a LightningModule.
    """
    sizes = Sizes.of(train, validation, recipe.training)
    if (limit := recipe.training.validation_limit) and limit < len(validation):
        validation = validation.take(np.random.default_rng(0).permutation(len(validation))[:limit])
    training = _Training(
        recipe, sizes, train, validation, seed, checkpoint, template, trains_itself
    )
    own = recipe.model.class_
    with (
        explained(own) if own else nullcontext(),
        other_ranks(recipe.training.devices, training.run),
    ):
        return training.run(0, on_epoch)


@dataclass(frozen=True)
class _Training:
    recipe: Recipe
    sizes: Sizes
    train: Subset
    validation: Subset
    seed: int
    checkpoint: Path | None
    template: Any
    trains_itself: bool

    def run(self, rank: int, on_epoch: OnEpoch = lambda epoch: None) -> FittedNetwork:
        """One process's part. Only the first one's result is complete."""
        device = best_device(rank)
        train = partial(self._train, device, rank, on_epoch)
        if device.type != "cuda":
            return train()
        with torch.cuda.device(device):
            return repeatably(train)

    def _train(self, device: torch.device, rank: int, on_epoch: OnEpoch) -> FittedNetwork:
        recipe = self.recipe
        seed_generators(self.seed)
        network = build_network(recipe, self.sizes, self.template, device)
        validated = fitted = FittedNetwork(network, recipe, device)
        epochs = Epochs(self.train, recipe, self.seed, device, rank)
        if self.trains_itself:
            module: Any = network.get_submodule("network")
            loaders = self._own_loaders(module, epochs, device)
            cure = f"lower the learning rate of {type(module).__name__}, or check its loss"
        else:
            module = ExpressionModule(network, recipe, self.sizes, len(epochs), device)
            if module.average is not None:
                validated = FittedNetwork(module.average.network, recipe, device)
            loaders = [epochs]
            cure = f"lower training.learning_rate from {recipe.training.learning_rate:g}"

        pl = import_module(lightning_package(module))
        validation = as_callback(Validation, pl.Callback)(
            validated, self.validation, epochs, on_epoch, cure
        )
        callbacks, resume = [validation], None
        if self.checkpoint:
            checkpoints = as_callback(Checkpoints, pl.callbacks.Checkpoint)(
                self.checkpoint, CHECKPOINT_SECONDS
            )
            callbacks.append(checkpoints)
            resume = checkpoints.to_resume()
        with quiet_trainer(pl, recipe.training, device, rank, callbacks) as trainer:
            trainer.fit(module, *loaders, ckpt_path=resume, weights_only=True)
        module.trainer = None  # It holds the optimisers and the samples.

        if rank == 0:
            network.load_state_dict(validation.best["weights"])
            network.to(device).eval()
            if self.trains_itself:
                module.to(device)  # Only a call of its own tells a LightningModule where it is.
            logged = {f"logged.{name}": value for name, value in validation.best["logged"].items()}
            fitted.curve, fitted.columns = validation.curve, self.sizes.columns
            fitted.ran = {
                "epoch": best_epoch(fitted.curve)["epoch"],
                "batch": epochs.batch,
                "steps": epochs.steps,
                **logged,
            }
            if fitted.side not in (None, recipe.input.size):
                fitted.ran["size"] = fitted.side
        return fitted

    def _own_loaders(self, module: Any, epochs: Epochs, device: torch.device) -> list[Any]:
        recipe, pl = self.recipe, import_module(lightning_package(module))

        def defines(method: str) -> bool:
            return getattr(type(module), method) is not getattr(pl.LightningModule, method)

        for method in ("training_step", "configure_optimizers"):
            if not defines(method):
                raise UserError(
                    f"{type(module).__name__} has no {method}; write one, or derive it from "
                    "nn.Module for facefold to train it."
                )
        if not module.training:  # An instance that was last used to predict.
            module.train()
        augmentation = Augmentation(recipe.training, self.sizes, device)
        loaders: list[Any] = [TrainingBatches(epochs, recipe, augmentation)]
        if defines("validation_step"):
            loaders.append(ValidationBatches(self.validation, recipe, epochs.batch, device))
        return loaders
