"""A user's LightningModule, which brings its own loss and optimiser."""

import inspect
from typing import Any

from facefold.errors import UserError
from facefold.models.network import NetworkEstimator, setting_of
from facefold.settings.recipe import Recipe

# How it is built, fed and judged. The rest of a training is the module's own affair.
_TAKEN = {
    *(f"model.{key}" for key in ("class", "args", "temporal")),
    *(f"training.{key}" for key in ("epochs", "steps", "batch", "least_batches", "frames")),
    *(f"training.{key}" for key in ("columns", "votes", "balance", "devices")),
    *(f"training.{key}" for key in ("augment", "augmentation", "augmentation_args", "mixup")),
    *(f"training.{key}" for key in ("teacher", "teacher_share", "teacher_temperature")),
    *(f"training.{key}" for key in ("metric", "validation_limit", "views")),
}


def lightning_package(module: Any) -> str:
    """Lightning is published twice, and each Trainer takes only its own package's modules."""
    bases = inspect.getmro(module if isinstance(module, type) else type(module))
    is_unified = any(base.__module__.startswith("lightning.pytorch.") for base in bases)
    return "lightning.pytorch" if is_unified else "pytorch_lightning"


class LightningEstimator(NetworkEstimator):
    """`template` is a class or an instance, from `pytorch_lightning` or `lightning.pytorch`."""

    trains_itself = True

    def __init__(self, recipe: Recipe, template: Any = None) -> None:
        super().__init__(recipe, template)
        if lightning_package(template) == "lightning.pytorch":
            self.libraries += ("lightning",)

    def check(self) -> None:
        super().check()
        recipe, template, name = self.recipe, self.template, self.recipe.model.class_
        if recipe.model.temporal not in ("mean", "own"):
            raise UserError(
                f"{name} trains itself, so facefold adds no LSTM; set model.temporal to mean, "
                "or to own for whole clips."
            )
        takes_weights = (
            isinstance(template, type) and "class_weights" in inspect.signature(template).parameters
        )
        if recipe.training.balance == "weights" and not takes_weights:
            raise UserError(
                f"training.balance: weights has no effect on {name}; set it to oversample, "
                "or let the constructor take class_weights."
            )

    @classmethod
    def takes(cls, setting: str) -> bool:
        return setting_of(setting) in _TAKEN
