"""What facefold does around any module's training: validate, keep the best epoch, checkpoint.

Each class is joined to a callback class of the module's own Lightning package by `as_callback`.
"""

import copy
import math
import pickle
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from facefold.errors import UserError
from facefold.files import atomic
from facefold.models.estimator import DivergedError, Epoch, OnEpoch
from facefold.models.neural.batches import Epochs
from facefold.models.neural.fitted import FittedNetwork
from facefold.models.neural.trainer import loss_scale
from facefold.models.subset import Subset


def as_callback(ours: type, base: type) -> Any:
    return type(ours.__name__, (ours, base), {})


class Validation:
    """Of several processes, the first alone validates, and tells the others the outcome."""

    def __init__(
        self, fitted: FittedNetwork, samples: Subset, epochs: Epochs, on_epoch: OnEpoch, cure: str
    ) -> None:
        """`cure` is what to do if the training diverges."""
        self.fitted, self.samples, self.epochs = fitted, samples, epochs
        self.on_epoch, self.cure = on_epoch, cure
        self.curve: list[Epoch] = []
        self.best: dict[str, Any] = {}  # The best epoch's `weights`, and what it `logged`.
        self.losses: list[Tensor] = []

    def on_train_start(self, trainer: Any, module: Any) -> None:
        if not any(optimiser.param_groups for optimiser in trainer.optimizers):
            raise UserError(
                f"{type(module).__name__}.configure_optimizers must return an optimiser."
            )

    def on_before_backward(self, trainer: Any, module: Any, loss: Tensor) -> None:
        self.losses.append(loss.detach().squeeze() / loss_scale(trainer, loss.device))

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        if not self.losses:
            raise UserError(
                f"{type(module).__name__}.training_step must return its loss, or under manual "
                "optimisation pass it to self.manual_backward."
            )
        loss = trainer.strategy.reduce(torch.stack(self.losses).mean()).item()
        self.losses = []
        epoch, stop = {}, False
        if trainer.is_global_zero:
            epoch = self._validate(trainer, loss)
            stop = bool(self.on_epoch(epoch))
        epoch, stop = trainer.strategy.broadcast((epoch, stop))
        trainer.should_stop = trainer.should_stop or stop
        for name in ("validation_loss", "validation_accuracy", "validation_score"):
            trainer.callback_metrics[name] = torch.tensor(epoch[name])  # For a module to watch.
        self.epochs.number += 1

    def _validate(self, trainer: Any, loss: float) -> Epoch:
        number = trainer.current_epoch + 1
        logits = self.fitted.quick_scores(self.samples.features, self.samples.rows)
        if not (np.isfinite(loss) and np.isfinite(logits).all()):
            raise DivergedError(f"Training diverged in epoch {number}; {self.cure}.")
        figures = _figures(logits, self.samples.targets, self.fitted.recipe.training.metric)
        epoch = {"epoch": number, "train_loss": loss, **figures}
        self.curve.append(epoch)
        if best_epoch(self.curve) is epoch:
            logged = {
                name: float(value)
                for name, value in trainer.callback_metrics.items()
                if name not in figures and value.numel() == 1
            }
            self.best = {
                "weights": copy.deepcopy(self.fitted.network.state_dict()),
                "logged": {name: value for name, value in logged.items() if math.isfinite(value)},
            }
        return epoch

    def state_dict(self) -> dict[str, Any]:
        return {"curve": self.curve, "best": self.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.curve, self.best = state["curve"], state["best"]
        self.epochs.number = len(self.curve)


def best_epoch(curve: list[Epoch]) -> Epoch:
    return max(curve, key=lambda epoch: (epoch["validation_score"], -epoch["validation_loss"]))


def _figures(logits: np.ndarray, targets: np.ndarray, metric: str) -> dict[str, float]:
    predicted = logits.argmax(1)
    loss = -float(log_softmax(logits, 1)[range(len(logits)), targets].mean())
    score = accuracy = float((predicted == targets).mean())
    if metric == "loss":
        score = math.exp(-loss)  # Like the others, from 0 to 1, and more is better.
    elif metric != "accuracy":
        from sklearn.metrics import f1_score, recall_score

        if metric == "uar":
            score = float(
                recall_score(targets, predicted, labels=np.unique(targets), average="macro")
            )
        else:
            score = float(f1_score(targets, predicted, average="macro"))
    return {"validation_loss": loss, "validation_accuracy": accuracy, "validation_score": score}


class Checkpoints:
    """Lightning calls a `Checkpoint` last, so that the saved state has the epoch's end."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds, self.saved = path, seconds, time.monotonic()
        self.logged: dict[str, Tensor] = {}  # In the epoch that a resumed training saved.

    def to_resume(self) -> Path | None:
        """A module may have added objects that only pickle can load. It then starts afresh."""
        try:
            torch.load(self.path, "cpu", weights_only=True, mmap=True)
        except (FileNotFoundError, pickle.UnpicklingError):
            return None
        return self.path

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        is_due = time.monotonic() - self.saved >= self.seconds
        if trainer.strategy.broadcast(is_due and not trainer.should_stop):
            # Every process must call, though only the first writes.
            with atomic(self.path) if trainer.is_global_zero else nullcontext(self.path) as draft:
                trainer.save_checkpoint(draft)
            self.saved = time.monotonic()

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint.pop("hyper_parameters", None)  # The recipe gives them again.
        checkpoint["logged"] = dict(trainer.callback_metrics)

    def on_load_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        self.logged = checkpoint["logged"]

    def on_train_start(self, trainer: Any, module: Any) -> None:
        """Lightning steps a plateau scheduler after the checkpoint, and would skip that step."""
        if not module.automatic_optimization:
            return
        for config in trainer.lr_scheduler_configs:
            is_due = config.interval == "epoch" and trainer.current_epoch % config.frequency == 0
            if config.reduce_on_plateau and is_due and config.monitor in self.logged:
                module.lr_scheduler_step(config.scheduler, self.logged[config.monitor])
