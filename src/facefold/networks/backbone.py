"""Any timm network as an encoder of images, trainable or frozen."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data import resolve_model_data_config
from torch import Tensor, nn
from torch.nn.functional import interpolate

from facefold.errors import UserError, first_line, suggest
from facefold.networks.encoders import ENCODERS
from facefold.networks.frozen import Frozen
from facefold.networks.layers import evaluating
from facefold.networks.tensors import laid_out, to_images, to_sequence

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


class Backbone(nn.Module):
    """Images (B, C, S, S) in [0, 1] to feature maps (B, D, h, w).

    If it is `pooled`, or has no maps, they are timm's own pooled features, (B, D, 1, 1).
    """

    network: Any
    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        name: str,
        size: int,
        channels: int,
        *,
        pretrained: bool,
        weights: str | None,
        args: dict[str, Any],
        pooled: bool = False,
        enlarges: bool = True,
    ) -> None:
        super().__init__()
        if name in ENCODERS:
            raise UserError(
                f"model.frozen takes a timm model, not {name}; fix its layers with "
                "training.freeze, or for the FER+ weights use the method swift-svm."
            )
        if not timm.is_model(name):
            names = [*timm.list_models(), "svm", *ENCODERS]
            raise UserError(f"model.name: unknown network '{name}'; {suggest(name, names)}")
        pretrained = pretrained or weights is not None
        # Pretrained filters expect three channels; a network trained afresh can save the work.
        self.channels, self.pooled = 3 if pretrained else channels, pooled
        options = {"pretrained": pretrained, "num_classes": 0, "in_chans": self.channels, **args}
        if weights:
            options["pretrained_cfg_overlay"] = {"file": str(_weight_file(Path(weights)))}
        self.size = size
        self.network, self.side, example = _at_workable_side(name, size, options, enlarges)
        # Transformers give tokens, and some networks one tensor for each of their branches.
        self.has_maps = isinstance(example, Tensor) and example.ndim == 4
        self.is_channels_last = self.has_maps and example.shape[1] != self.network.num_features
        scaling = resolve_model_data_config(self.network)
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            values = torch.tensor(scaling[key][: self.channels]).view(1, -1, 1, 1)
            self.register_buffer(buffer, values, persistent=False)
        self.auxiliary_logits: Tensor | None = None  # Of the last pass, while training.

    def forward(self, images: Tensor) -> Tensor:
        return self.pool(self.maps(images))

    def maps(self, images: Tensor) -> Tensor:
        if images.shape[-1] == self.size != self.side:
            images = interpolate(images, self.side, mode="bilinear")
        images = (images.expand(-1, self.channels, -1, -1) - self.mean) / self.deviation
        maps = self.network.forward_features(laid_out(images))
        if getattr(self.network, "aux_logits", False):
            maps, self.auxiliary_logits = maps
        if not self.has_maps:
            return self.network.forward_head(maps, pre_logits=True)[..., None, None]
        return maps.permute(0, 3, 1, 2) if self.is_channels_last else maps

    def pool(self, maps: Tensor) -> Tensor:
        """Many networks normalise or widen their features after averaging them."""
        if not (self.pooled and self.has_maps):
            return maps
        maps = maps.permute(0, 2, 3, 1) if self.is_channels_last else maps
        return self.network.forward_head(maps, pre_logits=True)[..., None, None]


class FrozenBackbone(Frozen):
    """uint8 clips (B, T, S, S, C) to sequences (B, steps, D)."""

    stored_as = torch.float16
    pooled = False
    size: int

    def __init__(self, name: str, size: int, weights: str | None) -> None:
        super().__init__()
        self.size = size
        self.backbone = Backbone(
            name, size, 3, pretrained=True, weights=weights, args={}, pooled=self.pooled
        )

    def forward(self, clips: Tensor) -> Tensor:
        return to_sequence(self.backbone(to_images(clips, self.size)).float(), clips.shape[1])


def _at_workable_side(
    name: str, size: int, options: dict[str, Any], enlarges: bool
) -> tuple[nn.Module, int, Any]:
    """The network, the side from `size` up at which it takes whole images, and its features there.

    Many networks work only at some sizes, and those that cut patches drop what is left over.
    """
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise UserError(f"timm cannot build {name}: {first_line(error)}") from error
    is_fixed = bool(config and config.fixed_input_size)
    # Its own size comes last. The others are whole numbers of the usual patches.
    sides = [size, *sorted({size + -size % patch for patch in (14, 16, 32)} - {size})]
    if config and config.input_size[-1] > size:
        sides.append(config.input_size[-1])
    network, causes = None, []
    for side in sides:
        try:
            if network is None or is_fixed:
                network = _create(name, {**options, "img_size": side} if is_fixed else options)
            return network, side, _blank_features(network, options["in_chans"], side, enlarges)
        except (RuntimeError, AssertionError, IndexError, ValueError) as error:
            causes.append(first_line(error))
    raise UserError(
        f"{name} cannot take {size} pixels; check input.size and model.args ({causes[0]})."
    )


def _create(name: str, options: dict[str, Any]) -> nn.Module:
    try:
        return timm.create_model(name, **options)
    except OSError as error:
        raise UserError(
            f"Cannot load the weights of {name} ({first_line(error)}); "
            "download them and name their folder in model.weights."
        ) from error
    except (RuntimeError, TypeError) as error:
        raise UserError(f"timm cannot build {name}: {first_line(error)}") from error


def _blank_features(network: Any, channels: int, side: int, whole: bool) -> Any:
    with ExitStack() as hooks, torch.no_grad(), evaluating(network):
        for layer in network.modules():
            if whole and isinstance(layer, nn.Conv2d) and _cuts_patches(layer):
                hooks.enter_context(layer.register_forward_pre_hook(_refuse_remainder))
        features = network.forward_features(torch.zeros(1, channels, side, side))
    return features[0] if getattr(network, "aux_logits", False) else features


def _cuts_patches(layer: nn.Conv2d) -> bool:
    kernel, stride = layer.kernel_size[1], layer.stride[1]
    is_unpadded = type(layer) is nn.Conv2d and layer.padding == (0, 0)  # Subclasses pad themselves.
    return is_unpadded and stride > 1 and kernel % stride == 0


def _refuse_remainder(layer: nn.Conv2d, inputs: tuple[Tensor, ...]) -> None:
    if inputs[0].shape[-1] % layer.stride[1]:
        raise ValueError("its patches would not cover them")


def _weight_file(path: Path) -> Path:
    for candidate in (path, *(path / name for name in _WEIGHT_FILES)):
        if candidate.is_file():
            return candidate
    raise UserError(f"model.weights: {path} is neither a file nor a folder with model.safetensors.")
