"""The `training` section of a recipe."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from facefold.settings.schema import Settings

Share = Annotated[float, Field(ge=0, lt=1)]


class Augment(Settings):
    """The largest random change of each kind; zero turns it off."""

    mirror: bool = True
    rotation: NonNegativeFloat = 10.0
    zoom: Share = 0.1
    shift: Share = 0.06
    light: Share = 0.2
    erase: Share = 0.0


class Training(Settings):
    epochs: PositiveInt = 20
    steps: PositiveInt | None = None
    least_batches: PositiveInt = 1
    batch: int = Field(default=64, ge=2)
    frames: PositiveInt | None = None
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "one-cycle"] = "one-cycle"
    label_smoothing: Share = 0.0
    votes: bool = False
    balance: Literal["none", "oversample", "weights"] = "none"
    auxiliary: NonNegativeFloat = 0.0
    augment: Augment = Augment()
    mixup: NonNegativeFloat = 0.0
    start_size: int | None = Field(default=None, ge=16)
    views: Literal[1, 2, 4] = 1
    compile: bool | None = None
    devices: PositiveInt = 1
    validation_limit: PositiveInt | None = None
