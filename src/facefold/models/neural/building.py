"""A recipe's network: an encoder for each frame, pooling or an LSTM over time, a linear layer."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from facefold.errors import UserError, first_line, suggest
from facefold.models.neural.own_code import Sizes, construct, explained
from facefold.networks import ferplus
from facefold.networks.encoders import ENCODERS
from facefold.networks.ensemble import Ensemble
from facefold.networks.heads import Head, Network, OwnNetwork
from facefold.networks.layers import evaluating
from facefold.networks.tensors import layout
from facefold.settings.recipe import Recipe

_CPU = torch.device("cpu")


def build_network(
    recipe: Recipe, sizes: Sizes, template: Any = None, device: torch.device = _CPU
) -> nn.Module:
    """On the CPU, but laid out for `device`. `template` is a user's class or instance."""
    networks = [_one_network(recipe, sizes, template) for _ in range(recipe.model.members)]
    network = Ensemble(networks) if len(networks) > 1 else networks[0]
    if template is None:  # A user's code may call `view`, which needs the usual layout.
        network.to(memory_format=layout(device))
    return network


def _one_network(recipe: Recipe, sizes: Sizes, template: Any) -> nn.Module:
    model, channels, classes = recipe.model, sizes.shape[-1], sizes.classes
    if model.frozen:
        return Head(model, sizes.shape[-1], classes)
    if template is not None:
        return _own_network(recipe, sizes, template)
    if recipe.training.auxiliary and not model.name.startswith("inception_v3"):
        raise UserError(f"{model.name} has no auxiliary head; set training.auxiliary to 0.")
    if model.name in ENCODERS:
        return _with_head(recipe, _encoder(recipe, channels), channels, classes)

    from facefold.networks.backbone import Backbone

    auxiliary = {"aux_logits": True, "num_classes": classes} if recipe.training.auxiliary else {}
    needs_no_maps = model.grid == 1 and (model.temporal == "mean" or sizes.shape[0] > 1)
    backbone = Backbone(
        model.name,
        recipe.input.size,
        channels,
        pretrained=model.pretrained,
        weights=model.weights,
        args={**model.args, **auxiliary},
        pooled=needs_no_maps and not sizes.first_release,
        enlarges=not sizes.first_release,
    )
    return _with_head(recipe, backbone, channels, classes)


def _with_head(recipe: Recipe, encoder: nn.Module, channels: int, classes: int) -> Network:
    with _trying_out(recipe, encoder, (channels,)) as blank:
        maps = encoder(blank)
    if not (isinstance(maps, Tensor) and maps.ndim in (2, 4)):
        raise UserError(f"{recipe.model.class_} must give the LSTM one tensor of features, (B, D).")
    if recipe.training.start_size:
        with _trying_out(recipe, encoder, (channels,), "training.start_size") as blank:
            encoder(blank)
    return Network(recipe.model, encoder, maps, classes)


def _own_network(recipe: Recipe, sizes: Sizes, template: Any) -> nn.Module:
    model, channels = recipe.model, sizes.shape[-1]
    gives_logits = model.temporal in ("mean", "own")
    if isinstance(template, nn.Module):
        network = copy.deepcopy(template)
    else:
        offered = sizes.offered(classes=sizes.classes if gives_logits else model.hidden)
        network = construct(template, offered, model.args, "model.args", ("channels", "classes"))
    if not isinstance(network, nn.Module):
        raise UserError(f"{model.class_} must be an nn.Module, not a {type(network).__name__}.")
    network.cpu()  # Where it is tried out. The user may have put it on a GPU.
    if not gives_logits:
        return _with_head(recipe, network, channels, sizes.classes)
    own = OwnNetwork(network, model.temporal == "own", sizes.classes)
    with _trying_out(recipe, own, (sizes.shape[0], channels)) as blank:
        own.find_classifier(blank)
    return own


@contextmanager
def _trying_out(
    recipe: Recipe, module: nn.Module, leading: tuple[int, ...], setting: str = "input.size"
) -> Iterator[Tensor]:
    """Two blank samples to run `module` on, so that a wrong shape is explained before training."""
    side = attrgetter(setting)(recipe)
    shape = (*leading, side, side)
    name = recipe.model.class_ or recipe.model.name
    with explained(name), torch.no_grad(), evaluating(module):
        try:
            yield torch.zeros(2, *shape)
        except NotImplementedError as error:
            raise UserError(f"{name} needs a forward method that takes images.") from error
        except (RuntimeError, AssertionError) as error:  # timm asserts a transformer's size.
            raise UserError(
                f"{name} cannot take images of shape {shape[-3:]}; "
                f"check {setting} and input.grey ({first_line(error)})."
            ) from error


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
        elif not _is_counts(value):
            raise UserError(f"model.args.{key} takes a list of whole numbers, not {value!r}.")
    if model.pretrained and model.name == "swiftnet":
        encoder = _pretrained(model.args, channels)
    else:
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
    elif model.pretrained and model.name != "swiftnet":
        raise UserError(f"{model.name} has no published weights; name a file in model.weights.")
    return encoder


def _pretrained(args: dict[str, Any], channels: int) -> nn.Module:
    for key, value in args.items():
        if value != ferplus.ARGS[key]:
            raise UserError(
                f"The pretrained swiftnet has {key}: {ferplus.ARGS[key]}; remove model.args.{key}, "
                "or set model.pretrained to false."
            )
    if channels != 1:
        raise UserError("The pretrained swiftnet takes grey images; set input.grey to true.")
    return ferplus.pretrained_swiftnet()


def _is_counts(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(count, int) and count >= 0 for count in value)
