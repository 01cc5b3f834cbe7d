"""A fitted scikit-learn classifier as an ONNX graph that gives logits."""

import warnings
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from skl2onnx import to_onnx

from facefold.errors import UserError
from facefold.models.estimator import ABSENT, LEAD
from facefold.models.scikit import LEAST_PROBABILITY

OPSET = 18


def convert(
    model: Any, example: np.ndarray, present: np.ndarray, classes: int, probabilities: bool
) -> onnx.ModelProto:
    """`present` has the class of each of the model's outputs."""
    try:
        with warnings.catch_warnings(action="ignore"):
            proto = to_onnx(model, example, target_opset=OPSET)
        label, scores = (output.name for output in proto.graph.output)
    except Exception as error:  # Each converter has its own.
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"skl2onnx cannot convert this {type(model).__name__}, so it cannot be exported "
            f"({cause})."
        ) from error
    graph = proto.graph
    # Most converters end by turning the scores into dictionaries; not all can be told not to.
    for last in [node for node in graph.node if node.op_type == "ZipMap"]:
        scores = last.input[0]
        graph.node.remove(last)

    def constant(value: Any, kind: type = np.float32) -> str:
        name = f"constant{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(np.array(value, kind), name))
        return name

    def node(operation: str, *inputs: str, **attributes: Any) -> str:
        name = f"step{len(graph.node)}"
        graph.node.append(helper.make_node(operation, inputs, [name], **attributes))
        return name

    if probabilities:
        scores = node("Log", node("Max", scores, constant(LEAST_PROBABILITY)))
    columns = constant([1], np.int64)
    if np.issubdtype(model.classes_.dtype, np.integer):  # The model's own answer gets the lead.
        answers = constant(model.classes_, np.int64)
        chosen = node("Equal", node("Reshape", label, constant([-1, 1], np.int64)), answers)
        lead = node("Add", node("ReduceMax", scores, columns), constant(LEAD))
        scores = node("Where", chosen, lead, scores)
    absent = np.where(np.isin(np.arange(classes), present), 0, ABSENT)
    placed = node("MatMul", scores, constant(np.eye(classes)[present]))
    graph.node.append(helper.make_node("Add", [placed, constant(absent)], ["logits"]))
    del graph.output[:]
    graph.output.append(
        helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [None, classes])
    )
    # skl2onnx states the lowest version that its own nodes need.
    others = [entry for entry in proto.opset_import if entry.domain]
    del proto.opset_import[:]
    proto.opset_import.extend([helper.make_opsetid("", OPSET), *others])
    return proto
