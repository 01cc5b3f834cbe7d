"""Calling a user's code: it gets the arguments that it names, and its faults are explained."""

import copy
import inspect
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from facefold.errors import UserError, first_line, suggest
from facefold.models.own import load_class
from facefold.models.subset import Subset
from facefold.settings.training import Training

# What to change where code asks for something that the recipe does not provide.
CURES = {
    "subjects": "set training.columns to [subject]",
    "columns": "name them in training.columns",
    "class_weights": "set training.balance to weights",
}
_LIBRARIES = {
    "facefold",
    "torch",
    "pytorch_lightning",
    "lightning",
    "lightning_fabric",
    "contextlib",
}
_REST = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Sizes:
    """What a constructor may know of a fold."""

    shape: tuple[int, ...]  # Of one sample: (T, S, S, C), or (steps, D) from a frozen backbone.
    classes: int
    columns: dict[str, int] = field(default_factory=dict)  # How many values each has.
    class_weights: Tensor | None = None
    # For weights of 0.1.0, which averaged a timm model's maps and never enlarged its images.
    first_release: bool = False

    @classmethod
    def of(cls, train: Subset, validation: Subset, training: Training) -> Self:
        columns = {
            name: int(np.concatenate([codes, validation.columns[name]]).max()) + 1
            for name, codes in train.columns.items()
        }
        weights = None
        if training.balance == "weights":
            weights = torch.tensor(train.class_weights(), dtype=torch.float32)
        return cls(train.features.values.shape[1:], train.classes, columns, weights)

    def offered(self, classes: int | None = None) -> dict[str, Any]:
        """Under our names, and those that torchvision and timm use."""
        values = {
            **dict.fromkeys(("channels", "in_channels", "in_chans"), self.shape[-1]),
            **dict.fromkeys(("classes", "num_classes"), classes or self.classes),
            "subjects": self.columns.get("subject"),
            "columns": self.columns or None,
            "class_weights": self.class_weights,
        }
        return {name: value for name, value in values.items() if value is not None}


def parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(
        function.forward if isinstance(function, nn.Module) else function
    ).parameters


def is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind not in _REST


def construct(
    build: Callable[..., Any],
    offered: Mapping[str, Any],
    args: Mapping[str, Any],
    setting: str,
    always: Collection[str] = (),
) -> Any:
    """Call `build` with `args`, which `setting` holds, and with those of `offered` that it names.

    One that takes `**kwargs` also gets those in `always`.
    """
    name, named = build.__name__, parameters(build)
    wanted = {*named, *always} if _takes_any_name(build) else set(named)
    arguments = {key: value for key, value in offered.items() if key in wanted}
    arguments |= copy.deepcopy(dict(args))  # It may change a list, which the next fit needs whole.
    _check_names(build, args, setting)
    for key, parameter in named.items():
        if is_required(parameter) and key not in arguments:
            cure = CURES.get(key, f"give it in {setting}")
            raise UserError(f"{name} needs the argument '{key}'; {cure}.")
    with explained(name):
        return build(**arguments)


def load_callable(
    reference: str, offered: Mapping[str, Any], args: Mapping[str, Any], setting: str
) -> Any:
    """An instance of the class that `reference` names, or its function with `args` bound."""
    found = load_class(reference)
    if isinstance(found, type):
        found = construct(found, offered, args, f"{setting}_args")
    elif args and callable(found):
        _check_names(found, args, f"{setting}_args")
        found = partial(found, **args)
    if not callable(found):
        raise UserError(
            f"{setting}: {reference} cannot be called; name a function or an nn.Module."
        )
    return found


@contextmanager
def explained(name: str) -> Iterator[None]:
    """A fault in the code called `name` becomes a UserError that says where it arose."""
    try:
        yield
    except (UserError, OSError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        place = ""
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
                place = f" in {Path(frame.f_code.co_filename).name}, line {line}"
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise UserError(f"{name} failed{place} ({cause}).") from error


def _takes_any_name(function: Callable[..., Any]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in parameters(function).values())


def _check_names(function: Callable[..., Any], args: Mapping[str, Any], setting: str) -> None:
    named = parameters(function)
    for key in args:
        if key not in named and not _takes_any_name(function):
            name = getattr(function, "__name__", type(function).__name__)
            raise UserError(f"{setting}: {name} has no '{key}'; {suggest(key, named)}")
