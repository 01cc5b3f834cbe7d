"""What a training step minimises: cross-entropy, or the loss that `training.loss` names."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from facefold.errors import UserError
from facefold.models.neural.own_code import (
    CURES,
    Sizes,
    explained,
    is_required,
    load_callable,
    parameters,
)
from facefold.models.own import load_class
from facefold.networks.layers import evaluating
from facefold.networks.tensors import to_inputs, to_soft
from facefold.settings.recipe import Recipe

_INPUTS = ("logits", "labels", "features", "subjects", "columns")
_SYNONYMS = {"embeddings": "features"}


class CrossEntropy(nn.Module):
    class_weights: Tensor | None

    def __init__(self, class_weights: Tensor | None, smoothing: float) -> None:
        super().__init__()
        self.register_buffer("class_weights", class_weights, persistent=False)
        self.smoothing = smoothing

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        soft = to_soft(labels, logits.shape[1])
        return cross_entropy(
            logits.float(), soft, self.class_weights, label_smoothing=self.smoothing
        )


def disagreement(logits: Tensor, others: Tensor) -> Tensor:
    """The Kullback-Leibler divergence of two predictions, averaged over both directions."""
    first, second = logits.float().log_softmax(1), others.float().log_softmax(1)
    return ((first.exp() - second.exp()) * (first - second)).sum(1).mean() / 2


class OwnLoss(nn.Module):
    """A user's loss for one network. Any weights of its own are trained with the network's."""

    def __init__(self, recipe: Recipe, sizes: Sizes, network: Any) -> None:
        super().__init__()
        training = recipe.training
        assert training.loss
        self.name = training.loss
        offered, asked = sizes.offered(), _constructor_parameters(self.name)
        if "features" in asked:
            offered["features"] = _width(network, sizes, recipe.input.size)
        if sizes.class_weights is not None and "class_weights" not in asked:
            raise UserError(
                f"training.balance: weights has no effect on {self.name}; set it to oversample, "
                "or let the loss's constructor take class_weights."
            )
        self.function = load_callable(self.name, offered, training.loss_args, "training.loss")
        self.inputs = _inputs(self.name, self.function, training.columns)

    @property
    def needs_features(self) -> bool:
        return "features" in self.inputs.values()

    def forward(
        self, logits: Tensor, labels: Tensor, features: Tensor | None, columns: dict[str, Tensor]
    ) -> Tensor:
        values = {
            "logits": logits.float(),
            "labels": labels,
            "features": None if features is None else features.float(),
            "subjects": columns.get("subject"),
            "columns": columns,
        }
        with explained(self.name), torch.autocast(logits.device.type, enabled=False):
            loss = self.function(**{key: values[name] for key, name in self.inputs.items()})
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise UserError(
                f"{self.name} must return one number, as a tensor with a gradient, "
                "such as the mean over the batch."
            )
        return loss


def _constructor_parameters(reference: str) -> set[str]:
    found = load_class(reference)
    return set(parameters(found)) if isinstance(found, type) else set()


def _width(network: Any, sizes: Sizes, side: int) -> int:
    blank = to_inputs(torch.zeros(2, *sizes.shape), side)
    with torch.no_grad(), evaluating(network):
        return network.outputs(blank)[1].shape[1]


def _inputs(name: str, function: Callable[..., Any], columns: list[str]) -> dict[str, str]:
    """What each parameter gets. It goes by its name; the first two may have any, as in torch."""
    inputs: dict[str, str] = {}
    for place, (key, parameter) in enumerate(parameters(function).items()):
        if _SYNONYMS.get(key, key) in _INPUTS:
            inputs[key] = _SYNONYMS.get(key, key)
        elif is_required(parameter):
            if place > 1 or _INPUTS[place] in inputs.values():
                raise UserError(
                    f"{name} takes '{key}', but a loss can take only {', '.join(_INPUTS)}, "
                    "and what training.loss_args gives."
                )
            inputs[key] = _INPUTS[place]
    if not {"logits", "features"} & set(inputs.values()):
        raise UserError(f"{name} must take logits or features, by name, in a function or forward.")

    provided = {"subjects": "subject" in columns, "columns": bool(columns)}
    for key, is_provided in provided.items():
        if key in inputs and not is_provided:
            if is_required(parameters(function)[key]):
                raise UserError(f"{name} takes {key}; {CURES[key]}.")
            del inputs[key]
    for column in columns:
        if "columns" not in inputs and not (column == "subject" and "subjects" in inputs):
            raise UserError(
                f"training.columns: {name} ignores '{column}'; let it take subjects or columns."
            )
    return inputs
