"""A fitted model, with any frozen network before it, as one ONNX graph that gives logits."""

import logging
import warnings
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from facefold.errors import UserError
from facefold.models.neural.fitted import FittedNetwork
from facefold.models.subset import Classifier
from facefold.models.svm import ABSENT, VOTE_LEAD, DualSVM, PrimalSVM
from facefold.networks.tensors import to_inputs


class _Inputs(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, values: Tensor) -> Tensor:
        return to_inputs(values, self.size)


class _Duels(nn.Module):
    """`DualSVM.scores`, from the margins of each class against each rival."""

    def __init__(self, svm: DualSVM) -> None:
        super().__init__()
        first, second = svm.pairs.T
        duels = np.arange(len(svm.pairs))
        sides = np.zeros((len(duels), svm.classes, svm.classes))
        sides[duels, first, second], sides[duels, second, first] = 1, -1
        fought = np.abs(sides).sum(0) > 0
        self.margins = _linear(svm.weights, svm.bias)
        # A duel that never took place is never a class's hardest, unless it has no other.
        unfought = np.where(fought.any(1, keepdims=True), -ABSENT, ABSENT) * ~fought
        self.table = _linear(sides.reshape(len(duels), -1), unfought.ravel())
        self.fought, self.ranks = torch.from_numpy(fought), torch.arange(svm.classes)

    def forward(self, features: Tensor) -> Tensor:
        table = self.table(self.margins(features)).unflatten(1, self.fought.shape)
        scores, votes = table.amin(2), ((table > 0) & self.fought).float().sum(2)
        elected = self.ranks == votes.argmax(1, keepdim=True)
        return torch.where(elected, scores.amax(1, keepdim=True) + VOTE_LEAD, scores)


def to_onnx(model: Classifier, before: nn.Module | None, example: np.ndarray) -> bytes:
    """`example` is a batch of at least two of what the graph is to take."""
    graph = nn.Sequential(*filter(None, [before]), *_layers(model)).cpu().eval()
    graph = graph.to(memory_format=torch.contiguous_format)
    for name in ("torch.onnx", "torch._dynamo", "torch.export", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                graph,
                (torch.from_numpy(example),),
                input_names=["faces"],
                output_names=["logits"],
                dynamic_shapes=({0: torch.export.Dim.AUTO},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(f"The network cannot be written as ONNX: {cause}") from error
    assert program is not None
    proto = program.model_proto
    parts = proto.graph
    for part in (parts, *parts.node, *parts.input, *parts.output, *parts.value_info):
        del part.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    return proto.SerializeToString()


def _layers(model: Classifier) -> Iterable[nn.Module]:
    if isinstance(model, FittedNetwork):
        return _Inputs(model.recipe.input.size), model.predictor
    if isinstance(model, DualSVM):
        return [_Duels(model)]
    assert isinstance(model, PrimalSVM)
    return [_linear(model.weights, model.bias)]


def _linear(weights: np.ndarray, bias: np.ndarray) -> nn.Linear:
    layer = nn.Linear(*weights.shape)
    layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
    return layer
