"""Running Lightning on one fold."""

import logging
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.strategies import DDPStrategy

from facefold.files import atomic
from facefold.models.estimator import Epoch
from facefold.models.neural.batches import Epochs
from facefold.models.neural.building import build_network
from facefold.models.neural.fitted import FittedNetwork
from facefold.models.neural.module import ExpressionModule, best_epoch
from facefold.models.neural.ranks import Rank, other_ranks
from facefold.models.subset import Subset
from facefold.networks.hardware import (
    best_device,
    gains_from_bfloat16,
    gains_from_compiling,
    keep_freed_memory,
)
from facefold.settings.recipe import Recipe

CHECKPOINT_SECONDS = 10.0  # The most work, beyond one epoch, that an interruption can cost.


def fit_network(
    recipe: Recipe,
    train: Subset,
    validation: Subset,
    seed: int,
    on_epoch: Callable[[Epoch], bool | None] = lambda epoch: None,
    checkpoint: Path | None = None,
    template: Any = None,
) -> tuple[FittedNetwork, list[Epoch]]:
    """Train, going on from `checkpoint` if it exists. Returns the best epoch and the curve."""
    if (limit := recipe.training.validation_limit) and limit < len(validation):
        validation = validation.take(np.random.default_rng(0).permutation(len(validation))[:limit])
    fit = partial(_fit, recipe, train, validation, seed, checkpoint, template)
    with other_ranks(recipe.training.devices, fit):
        module = fit(0, on_epoch)
    network, device = module.network, best_device()
    network.load_state_dict(module.best_weights)
    fitted = FittedNetwork(network.to(device), recipe, device)
    fitted.curve = module.curve
    fitted.ran = {"epoch": best_epoch(module.curve)["epoch"], "batch": module.epochs.batch}
    return fitted, module.curve


def _fit(
    recipe: Recipe,
    train: Subset,
    validation: Subset,
    seed: int,
    checkpoint: Path | None,
    template: Any,
    rank: int,
    on_epoch: Callable[[Epoch], bool | None] = lambda epoch: None,
) -> ExpressionModule:
    """One process's part of the training."""
    device, devices = best_device(), recipe.training.devices
    if rank and device.type == "cuda":
        device = torch.device("cuda", rank)
    keep_freed_memory()
    torch.manual_seed(seed)
    network = build_network(recipe, train.features.values.shape[1:], train.classes, template)
    if template is None and not recipe.model.class_:
        # A user's code may call `view`, which needs the usual layout.
        network.to(memory_format=torch.channels_last)
    epochs = Epochs(train, recipe, seed, device, rank)
    compiled = recipe.training.compile
    if compiled is None:
        compiled = gains_from_compiling(device, recipe.training.epochs * len(epochs))
    module = ExpressionModule(network, recipe, epochs, validation, on_epoch, compiled)

    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    cudnn = torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True)
    with warnings.catch_warnings(), cudnn:
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        trainer = pl.Trainer(
            accelerator=device.type,
            devices=devices,
            # Each member of an ensemble has its own backward pass, which leaves the rest unused.
            strategy=DDPStrategy(find_unused_parameters=True) if devices > 1 else "auto",
            precision="bf16-mixed" if gains_from_bfloat16(device) else "32-true",
            max_epochs=recipe.training.epochs,
            callbacks=[_Checkpoint(checkpoint)] if checkpoint else [],
            plugins=[Rank(rank)],
            logger=False,
            enable_checkpointing=checkpoint is not None,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        resume = checkpoint if checkpoint and checkpoint.exists() else None
        trainer.fit(module, epochs, ckpt_path=resume, weights_only=True)
    return module


class _Checkpoint(pl.callbacks.Checkpoint):
    """Lightning calls a `Checkpoint` after the module, so the saved state has the epoch's end."""

    def __init__(self, path: Path) -> None:
        self.path, self.saved = path, time.monotonic()

    def on_train_epoch_end(self, trainer: pl.Trainer, module: Any) -> None:
        if trainer.strategy.broadcast(time.monotonic() - self.saved >= CHECKPOINT_SECONDS):
            # Every process must call, though only the first writes.
            with atomic(self.path) if trainer.is_global_zero else nullcontext(self.path) as draft:
                trainer.save_checkpoint(draft)
            self.saved = time.monotonic()
