"""The `training` section of a recipe."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    field_validator,
)

from facefold.settings.schema import Settings

Share = Annotated[float, Field(ge=0, lt=1)]
_EPOCHS = TypeAdapter(PositiveInt)
_BATCH: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=2)])


class Augment(Settings):
    """The largest random change of each kind; zero turns it off."""

    mirror: bool = True
    rotation: NonNegativeFloat = 10.0
    zoom: Share = 0.1
    shift: Share = 0.06
    light: Share = 0.2
    erase: Share = 0.0


class EpochRule(Settings):
    """`count` epochs, each a pass over the samples, unless the whole would be too short or long."""

    count: PositiveInt
    least_steps: PositiveInt = 1
    most_samples: PositiveInt | None = None

    def scaled(self, count: int) -> "EpochRule":
        """For another number of epochs, each as long as before."""

        def scale(limit: int) -> int:
            return math.ceil(limit * count / self.count)

        most = self.most_samples and scale(self.most_samples)
        return EpochRule(count=count, least_steps=scale(self.least_steps), most_samples=most)


class Training(Settings):
    # One setting holds either, so that a plain number, from wherever, replaces the rule.
    length: int | EpochRule = Field(default=20, alias="epochs")
    steps: PositiveInt | None = None
    least_batches: PositiveInt = 1
    batch: int | Literal["auto"] = 64
    frames: PositiveInt | None = None
    optimiser: Literal["adam", "muon", "sgd"] = "adam"
    momentum: Share = 0.9
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "one-cycle", "cosine"] = "one-cycle"
    backbone_factor: PositiveFloat = 1.0
    layer_decay: float = Field(default=1.0, gt=0, le=1)
    ema: Share = 0.0
    freeze: int | list[str] = 0
    metric: Literal["accuracy", "uar", "macro_f1", "loss"] = "accuracy"
    loss: str | None = None
    loss_args: dict[str, Any] = {}
    columns: list[str] = []
    label_smoothing: Share = 0.0
    votes: bool = False
    teacher: str | None = None
    teacher_share: float = Field(default=0.5, gt=0, le=1)
    teacher_temperature: PositiveFloat = 2.0
    balance: Literal["none", "oversample", "weights"] = "none"
    auxiliary: NonNegativeFloat = 0.0
    augment: Augment = Augment()
    augmentation: str | None = None
    augmentation_args: dict[str, Any] = {}
    mixup: NonNegativeFloat = 0.0
    flip_consistency: NonNegativeFloat = 0.0
    flip_share: float = Field(default=1.0, gt=0, le=1)
    start_size: int | None = Field(default=None, ge=16)
    views: Literal[1, 2, 4] = 1
    compile: bool | None = None
    devices: PositiveInt = 1
    validation_limit: PositiveInt | None = None

    @property
    def rule(self) -> EpochRule | None:
        return self.length if isinstance(self.length, EpochRule) else None

    @property
    def epochs(self) -> int:
        return self.length.count if isinstance(self.length, EpochRule) else self.length

    @field_validator("length", mode="before")
    @classmethod
    def _check_length(cls, value: Any) -> Any:
        """Choosing the form here gives one error, and not one for each form."""
        if isinstance(value, Mapping | EpochRule):
            return EpochRule.model_validate(value)
        return _EPOCHS.validate_python(value)

    @field_validator("batch", mode="before")
    @classmethod
    def _check_batch(cls, value: Any) -> Any:
        return value if value == "auto" else _BATCH.validate_python(value)

    @field_validator("loss", "augmentation")
    @classmethod
    def _check_reference(cls, reference: str | None) -> str | None:
        if reference is not None and not re.fullmatch(r"[\w.]+:\w+", reference):
            raise ValueError(f"write module:Name, as in my_code:MyClass, not '{reference}'.")
        return reference

    @field_validator("columns", mode="before")
    @classmethod
    def _allow_one_column(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("freeze", mode="before")
    @classmethod
    def _check_freeze(cls, layers: Any) -> Any:
        if isinstance(layers, str):
            return [layers]
        if isinstance(layers, list):
            return [str(name) for name in layers]  # An nn.Sequential names its layers 0, 1, ...
        if type(layers) is not int or layers < 0:
            raise ValueError(f"give a number of blocks or a list of layers, not {layers!r}.")
        return layers
