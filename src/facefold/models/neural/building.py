"""A recipe's network: an encoder for each frame, pooling or an LSTM over time, a linear layer."""

import copy
import inspect
from operator import attrgetter
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from facefold.errors import UserError, suggest
from facefold.models.own import load_class
from facefold.networks.encoders import ENCODERS
from facefold.networks.ensemble import Ensemble
from facefold.networks.heads import Head, Network, OwnNetwork
from facefold.settings.recipe import Recipe


def build_network(
    recipe: Recipe, shape: tuple[int, ...], classes: int, template: Any = None
) -> nn.Module:
    """The network for features of one sample's `shape`: (T, S, S, C), or (steps, D) if frozen."""
    if template is None and recipe.model.class_:
        template = load_class(recipe.model.class_)
    networks = [_one_network(recipe, shape, classes, template) for _ in range(recipe.model.members)]
    return Ensemble(networks) if len(networks) > 1 else networks[0]


def _one_network(recipe: Recipe, shape: tuple[int, ...], classes: int, template: Any) -> nn.Module:
    model, channels = recipe.model, shape[-1]
    if model.frozen:
        return Head(model, shape[-1], classes)
    if recipe.training.auxiliary and (model.class_ or not model.name.startswith("inception_v3")):
        raise UserError(
            f"{model.class_ or model.name} has no auxiliary head; set training.auxiliary to 0."
        )
    if template is not None:
        if model.temporal in ("mean", "own"):
            own = OwnNetwork(
                _own(recipe, template, channels, classes), model.temporal == "own", classes
            )
            _try_out(recipe, own, (shape[0], channels))
            return own
        return _with_head(recipe, _own(recipe, template, channels, model.hidden), channels, classes)
    if model.name in ENCODERS:
        return _with_head(recipe, _encoder(recipe, channels), channels, classes)

    from facefold.networks.backbone import Backbone

    auxiliary = {"aux_logits": True, "num_classes": classes} if recipe.training.auxiliary else {}
    backbone = Backbone(
        model.name,
        recipe.input.size,
        channels,
        pretrained=model.pretrained,
        weights=model.weights,
        args={**model.args, **auxiliary},
    )
    return _with_head(recipe, backbone, channels, classes)


def _with_head(recipe: Recipe, encoder: nn.Module, channels: int, classes: int) -> Network:
    maps = _try_out(recipe, encoder, (channels,))
    if recipe.training.start_size:
        _try_out(recipe, encoder, (channels,), "training.start_size")
    return Network(recipe.model, encoder, maps, classes)


def _try_out(
    recipe: Recipe, module: nn.Module, leading: tuple[int, ...], setting: str = "input.size"
) -> Tensor:
    """The output for two blank samples, so that a wrong shape is explained before training."""
    side = attrgetter(setting)(recipe)
    shape = (*leading, side, side)
    try:
        with torch.no_grad():
            return module.eval()(torch.zeros(2, *shape))
    except (RuntimeError, AssertionError) as error:  # timm asserts a transformer's size.
        raise UserError(
            f"{recipe.model.class_ or recipe.model.name} cannot take pictures of shape "
            f"{shape[-3:]}; check {setting} and input.grey ({str(error).splitlines()[0]})."
        ) from error
    finally:
        module.train()


def _encoder(recipe: Recipe, channels: int) -> nn.Module:
    model = recipe.model
    build = ENCODERS[model.name]
    defaults = {key: each.default for key, each in inspect.signature(build).parameters.items()}
    del defaults["channels"]
    for key, value in model.args.items():
        if key not in defaults:
            raise UserError(f"model.args: {model.name} has no '{key}'; {suggest(key, defaults)}")
        if isinstance(defaults[key], bool):
            if not isinstance(value, bool):
                raise UserError(f"model.args.{key} takes true or false, not {value!r}.")
        elif not (
            isinstance(value, list) and value and all(isinstance(n, int) and n >= 0 for n in value)
        ):
            raise UserError(f"model.args.{key} takes a list of whole numbers, not {value!r}.")
    encoder = build(channels, **model.args)
    if model.weights:
        try:
            state = load_file(model.weights)
            encoder.load_state_dict({key: state[f"encoder.{key}"] for key in encoder.state_dict()})
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise UserError(
                f"model.weights: {model.weights} is not a checkpoint of this {model.name}; "
                "use the model.args and input.grey that it was trained with."
            ) from error
    elif model.pretrained:
        raise UserError(f"{model.name} has no published weights; name a file in model.weights.")
    return encoder


def _own(recipe: Recipe, network: Any, channels: int, classes: int) -> nn.Module:
    if isinstance(network, nn.Module):
        return copy.deepcopy(network)
    arguments = {"channels": channels, "classes": classes, **recipe.model.args}
    try:
        inspect.signature(network).bind(**arguments)
    except TypeError as error:
        names = ", ".join(arguments)
        raise UserError(f"{recipe.model.class_} must take {names} by name: {error}.") from None
    return network(**arguments)
