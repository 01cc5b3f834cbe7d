"""Any timm network as a map from pictures to feature maps, trainable or frozen."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.data import resolve_model_data_config
from torch import Tensor, nn

from facefold.errors import UserError, suggest
from facefold.networks.frozen import Frozen
from facefold.networks.tensors import to_pictures, to_sequence

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


class Backbone(nn.Module):
    """Pictures (B, C, S, S) in [0, 1] to feature maps (B, D, h, w)."""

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
    ) -> None:
        super().__init__()
        if not timm.is_model(name):
            names = [*timm.list_models(), "svm", "convnet", "swiftnet"]
            raise UserError(f"model.name: unknown network '{name}'; {suggest(name, names)}")
        pretrained = pretrained or weights is not None
        # Pretrained filters expect three channels; a network trained afresh can save the work.
        self.channels = 3 if pretrained else channels
        options = {"num_classes": 0, "in_chans": self.channels, **args}
        if weights:
            options["pretrained_cfg_overlay"] = {"file": str(_weight_file(Path(weights)))}
        try:
            config = timm.get_pretrained_cfg(name)
            if config and config.fixed_input_size:
                options["img_size"] = size
            self.network: Any = timm.create_model(name, pretrained=pretrained, **options)
        except OSError as error:
            raise UserError(
                f"Cannot load the weights of {name} ({str(error).splitlines()[0]}); "
                "download them and name their folder in model.weights."
            ) from error
        except (RuntimeError, TypeError) as error:
            raise UserError(f"timm cannot build {name}: {str(error).splitlines()[0]}") from error
        scaling = resolve_model_data_config(self.network)
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            values = torch.tensor(scaling[key][: self.channels]).view(1, -1, 1, 1)
            self.register_buffer(buffer, values, persistent=False)
        self.auxiliary_logits: Tensor | None = None  # Of the last pass, while training.

    def forward(self, pictures: Tensor) -> Tensor:
        pictures = (pictures.expand(-1, self.channels, -1, -1) - self.mean) / self.deviation
        maps = self.network.forward_features(pictures.contiguous(memory_format=torch.channels_last))
        self.auxiliary_logits = None
        if isinstance(maps, tuple):
            maps, self.auxiliary_logits = maps
        if maps.ndim == 3:  # A transformer's tokens: it knows best how to pool them.
            return self.network.forward_head(maps, pre_logits=True)[..., None, None]
        if maps.shape[1] != self.network.num_features:
            return maps.permute(0, 3, 1, 2)
        return maps


class FrozenBackbone(Frozen):
    """uint8 clips (B, T, S, S, C) to sequences (B, steps, D)."""

    stored_as = torch.float16
    size: int

    def __init__(self, name: str, size: int, weights: str | None) -> None:
        super().__init__()
        self.size = size
        self.backbone = Backbone(name, size, 3, pretrained=True, weights=weights, args={})

    def forward(self, clips: Tensor) -> Tensor:
        return to_sequence(self.backbone(to_pictures(clips, self.size)).float(), clips.shape[1])


def _weight_file(path: Path) -> Path:
    for candidate in (path, *(path / name for name in _WEIGHT_FILES)):
        if candidate.is_file():
            return candidate
    raise UserError(f"model.weights: {path} is neither a file nor a folder with model.safetensors.")
