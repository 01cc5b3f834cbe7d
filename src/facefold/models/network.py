"""A recipe's network: an encoder for each frame, pooling or an LSTM over time, a linear layer."""

import inspect
from operator import attrgetter

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from facefold.errors import UserError, suggest
from facefold.models.ensemble import Ensemble
from facefold.models.own import load_class
from facefold.networks.encoders import ENCODERS
from facefold.networks.tensors import to_sequence
from facefold.settings.recipe import Recipe


class Head(nn.Module):
    """Sequences (B, steps, D) to logits (B, classes)."""

    def __init__(self, recipe: Recipe, width: int, classes: int) -> None:
        super().__init__()
        model = recipe.model
        recurrent, both_ways = model.temporal != "mean", model.temporal == "bilstm"
        self.norm = nn.BatchNorm1d(width) if recurrent or model.frozen else nn.Identity()
        self.lstm = None
        if recurrent:
            self.lstm = nn.LSTM(width, model.hidden, batch_first=True, bidirectional=both_ways)
            width = model.hidden * (1 + both_ways)
        self.dropout = nn.Dropout(model.dropout)
        self.dense = nn.Linear(width, classes)

    def embed(self, sequences: Tensor) -> Tensor:
        sequences = self.norm(sequences.flatten(0, 1)).view_as(sequences)
        if self.lstm is None:
            return sequences.mean(1)
        _, (last, _) = self.lstm(sequences)
        return last.transpose(0, 1).flatten(1)

    def forward(self, sequences: Tensor) -> Tensor:
        return self.dense(self.dropout(self.embed(sequences)))


class Network(nn.Module):
    """Float clips (B, T, C, S, S) in [0, 1] to logits (B, classes)."""

    def __init__(self, recipe: Recipe, encoder: nn.Module, channels: int, classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.grid = recipe.model.grid
        maps = _try_out(recipe, encoder, (channels,))
        if recipe.training.start_size:
            _try_out(recipe, encoder, (channels,), "training.start_size")
        self.head = Head(recipe, self.sequences(maps, 1).shape[2], classes)

    def sequences(self, maps: Tensor, frames: int) -> Tensor:
        """Maps (B * T, D, h, w) as (B, steps, D'): a clip's frames, or a still's rows."""
        if maps.ndim == 2:
            return maps.unflatten(0, (-1, frames))
        if self.grid == 1:
            return to_sequence(maps, frames)
        if maps.device.type == "mps":  # It pools adaptively only by whole factors.
            cells = nn.functional.adaptive_avg_pool2d(maps.cpu(), self.grid).to(maps.device)
        else:
            cells = nn.functional.adaptive_avg_pool2d(maps, self.grid)
        return cells.flatten(1).unflatten(0, (-1, frames))

    def embed(self, clips: Tensor) -> Tensor:
        return self.head.embed(self.sequences(self.encode(clips), clips.shape[1]))

    def encode(self, clips: Tensor) -> Tensor:
        return self.encoder(clips.flatten(0, 1).contiguous(memory_format=torch.channels_last))

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.sequences(self.encode(clips), clips.shape[1]))


class OwnNetwork(nn.Module):
    """A user's network that gives logits itself, for each frame or for the whole clip."""

    def __init__(self, network: nn.Module, whole_clips: bool, classes: int) -> None:
        super().__init__()
        self.network, self.whole_clips, self.classes = network, whole_clips, classes

    def forward(self, clips: Tensor) -> Tensor:
        inputs = clips if self.whole_clips else clips.flatten(0, 1)
        logits = self.network(inputs.contiguous())
        if logits.shape != (inputs.shape[0], self.classes):  # `len` would fix the exported batch.
            raise UserError(
                f"{type(self.network).__name__} must turn {tuple(inputs.shape)} into logits "
                f"{(len(inputs), self.classes)}, but gave {tuple(logits.shape)}."
            )
        return logits if self.whole_clips else logits.unflatten(0, clips.shape[:2]).mean(1)

    embed = forward


def build_network(recipe: Recipe, shape: tuple[int, ...], classes: int) -> nn.Module:
    """The network for features of one sample's `shape`: (T, S, S, C), or (steps, D) if frozen."""
    networks = [_one_network(recipe, shape, classes) for _ in range(recipe.model.members)]
    return Ensemble(networks) if len(networks) > 1 else networks[0]


def _one_network(recipe: Recipe, shape: tuple[int, ...], classes: int) -> nn.Module:
    model, channels = recipe.model, shape[-1]
    if model.frozen:
        return Head(recipe, shape[-1], classes)
    if recipe.training.auxiliary and (model.class_ or not model.name.startswith("inception_v3")):
        raise UserError(
            f"{model.class_ or model.name} has no auxiliary head; set training.auxiliary to 0."
        )
    if model.class_:
        if model.temporal in ("mean", "own"):
            own = OwnNetwork(_own(recipe, channels, classes), model.temporal == "own", classes)
            _try_out(recipe, own, (shape[0], channels))
            return own
        return Network(recipe, _own(recipe, channels, model.hidden), channels, classes)
    if model.name in ENCODERS:
        return Network(recipe, _encoder(recipe, channels), channels, classes)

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
    return Network(recipe, backbone, channels, classes)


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


def _own(recipe: Recipe, channels: int, classes: int) -> nn.Module:
    assert recipe.model.class_
    network = load_class(recipe.model.class_)
    arguments = {"channels": channels, "classes": classes, **recipe.model.args}
    try:
        inspect.signature(network).bind(**arguments)
    except TypeError as error:
        names = ", ".join(arguments)
        raise UserError(f"{recipe.model.class_} must take {names} by name: {error}.") from None
    return network(**arguments)
