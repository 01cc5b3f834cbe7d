"""A torch module as an ONNX graph."""

import warnings

import numpy as np
import onnx
import torch
from onnxscript import optimizer
from torch import nn

from facefold.errors import UserError
from facefold.networks.process import process_kept, quiet_loggers

_LOGGERS = ("torch.onnx", "torch._dynamo", "torch.export", "onnxscript", "onnx_ir")


def to_onnx(module: nn.Module, example: np.ndarray, output: str = "logits") -> onnx.ModelProto:
    """A graph from any number of rows like those of `example`, as the input `faces`."""
    device = next((weight.device for weight in module.parameters()), None)
    module = nn.Sequential(module).cpu().eval()
    module = module.to(memory_format=torch.contiguous_format)
    two_rows = torch.from_numpy(example[[0, -1]])  # A batch of one would be taken for a constant.
    try:
        with process_kept(), quiet_loggers(_LOGGERS), torch.no_grad():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                module,
                (two_rows,),
                input_names=["faces"],
                output_names=[output],
                dynamic_shapes=({0: torch.export.Dim.AUTO},),
                optimize=False,
                verbose=False,
            )
            # The full optimiser merges normalisation into the convolutions, after which the weights
            # cannot be trained further. ONNX Runtime does that itself when it loads them.
            assert program is not None
            optimizer.inline(program.model)
            optimizer.fold_constants(program.model, onnx_shape_inference=True)
            optimizer.remove_unused_nodes(program.model)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(f"The network cannot be written as ONNX: {cause}") from error
    finally:
        module.to(device)
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    return model
