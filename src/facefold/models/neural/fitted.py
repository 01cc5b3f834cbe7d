"""A trained network, as a classifier."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from facefold.errors import UserError
from facefold.models.estimator import Epoch
from facefold.models.neural.building import build_network
from facefold.models.neural.feed import Feed
from facefold.models.neural.own_code import Sizes
from facefold.models.subset import Features, Subset
from facefold.networks.ensemble import Views, members
from facefold.networks.hardware import best_device, computing_in, precision
from facefold.networks.heads import Network
from facefold.networks.layers import evaluating
from facefold.networks.process import process_kept
from facefold.networks.tensors import laid_out, to_inputs
from facefold.settings.recipe import Recipe

if TYPE_CHECKING:
    import onnx

_LEAST_SIDE = 5
_COLUMN = "facefold.column."  # Before a column's name, in a weights file: how many values it had.
_SIDE = "facefold.side"  # In a weights file: the side of the images that a timm model saw.


class ToInputs(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, values: Tensor) -> Tensor:
        return to_inputs(values, self.size)


class FittedNetwork:
    def __init__(self, network: nn.Module, recipe: Recipe, device: torch.device) -> None:
        self.network, self.recipe, self.device = network, recipe, device
        self.curve: list[Epoch] = []
        self.ran: dict[str, Any] = {}
        self.columns: dict[str, int] = {}  # Layers may have been sized by them.

    @property
    def predictor(self) -> nn.Module:
        """ToInputs to logits, averaged over the recipe's views."""
        recipe = self.recipe
        return self.network if recipe.model.frozen else Views(self.network, recipe.training.views)

    @property
    def side(self) -> int | None:
        """Of the images that its timm model sees, if it has one."""
        encoder = getattr(members(self.network)[0], "encoder", None)
        return encoder.side if encoder is not None and hasattr(encoder, "pooled") else None

    def scores(self, features: Features, rows: np.ndarray) -> np.ndarray:
        """In float32 on any device, so that they are those that its bundle gives."""
        return self._map(self.predictor, features, rows, torch.float32)

    def quick_scores(self, features: Features, rows: np.ndarray) -> np.ndarray:
        """Of one view, at the precision of the training."""
        return self._map(self.network, features, rows, precision(self.device))

    def embed(self, features: Features, rows: np.ndarray) -> np.ndarray:
        embed: Any = self.network.embed
        return self._map(embed, features, rows, precision(self.device))

    def saliency(self, samples: Subset) -> np.ndarray | None:
        """Grad-CAM on the encoder's last maps, averaged over each class's samples and frames."""
        network = members(self.network.eval())[0]
        if not isinstance(network, Network):
            return None
        heats: list[np.ndarray] = []
        for _, values in samples.features.chunks(samples.rows, 2**18):
            clips = to_inputs(torch.from_numpy(values).to(self.device), self.recipe.input.size)
            with torch.no_grad():
                maps, rest = _last_detailed_maps(network, clips)
            if maps.ndim != 4 or maps.shape[-1] == 1:
                return None
            targets = samples.targets[len(heats) : len(heats) + len(clips)]
            # cuDNN differentiates an LSTM only in training mode.
            with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
                sequences = network.sequences(rest(maps.requires_grad_()), clips.shape[1])
                logits = network.head(sequences)
                evidence = logits[np.arange(len(clips)), targets].sum()
                (gradient,) = torch.autograd.grad(evidence, maps)
            heat = (gradient.mean((2, 3), keepdim=True) * maps.detach()).sum(1).relu()
            heats += list(heat.unflatten(0, clips.shape[:2]).mean(1).cpu().numpy())
        totals = np.zeros((samples.classes, *heats[0].shape))
        np.add.at(totals, samples.targets, heats)
        return totals

    def weights(self) -> dict[str, np.ndarray]:
        state = self.network.state_dict()
        arrays = {key: value.cpu().numpy().copy(order="C") for key, value in state.items()}
        if self.side:
            arrays[_SIDE] = np.array(self.side)
        return arrays | {_COLUMN + name: np.array(count) for name, count in self.columns.items()}

    def to_onnx(self, example: np.ndarray) -> "onnx.ModelProto":
        from facefold.networks.onnx import to_onnx

        return to_onnx(nn.Sequential(ToInputs(self.recipe.input.size), self.predictor), example)

    @torch.inference_mode()
    def _map(
        self,
        function: Callable[[Tensor], Tensor],
        features: Features,
        rows: np.ndarray,
        dtype: torch.dtype,
    ) -> np.ndarray:
        size, shape = self.recipe.input.size, features.values.shape
        values = shape[1] * size**2 if len(shape) == 5 else features.values[0].size // 8
        batch = max(1, (2**18 if self.device.type == "cpu" else 2**23) // values)
        batches = np.split(np.arange(len(rows)), range(batch, len(rows), batch))
        with evaluating(self.network), computing_in(dtype, self.device):
            feed = Feed(features, rows, self.device)
            outputs = [function(to_inputs(part, size)) for part in feed(batches)]
        return torch.cat(outputs).float().cpu().numpy()


def load_network(
    recipe: Recipe, shape: tuple[int, ...], classes: int, path: Path, template: Any = None
) -> FittedNetwork:
    """From a file of `FittedNetwork.weights`."""
    device = best_device()
    try:
        state = load_file(path)
        counts = [key for key in state if key.startswith(_COLUMN)]
        columns = {key.removeprefix(_COLUMN): int(state.pop(key)) for key in counts}
        weighted = recipe.training.balance == "weights"
        class_weights = torch.ones(classes) if weighted else None
        sizes = Sizes(shape, classes, columns, class_weights, state.pop(_SIDE, None) is None)
        with process_kept():
            network = build_network(recipe, sizes, template, device)
        network.load_state_dict(state)
    except (SafetensorError, RuntimeError) as error:
        name = recipe.model.class_ or recipe.model.name
        raise UserError(f"{path} does not hold the weights of {name} as it is now.") from error
    fitted = FittedNetwork(network.to(device).eval(), recipe, device)
    fitted.columns = columns
    return fitted


def _last_detailed_maps(network: Network, clips: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
    """Maps that can still tell eyes from mouth, and the layers of the encoder that follow them."""
    encoder: Any = network.encoder
    if hasattr(encoder, "pooled"):  # timm's.
        return encoder.maps(clips.flatten(0, 1)), encoder.pool
    if not isinstance(encoder, nn.Sequential):
        return network.encode(clips), nn.Identity()
    maps, layers = laid_out(clips.flatten(0, 1)), list(encoder)
    while layers and (smaller := layers[0](maps)).shape[-1] >= _LEAST_SIDE:
        maps, layers = smaller, layers[1:]
    return maps, nn.Sequential(*layers)
