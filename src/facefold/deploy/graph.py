"""A fitted model, with any frozen network before it, as one ONNX graph that gives logits."""

import numpy as np
from onnx import ModelProto, TensorProto, compose, helper, version_converter

from facefold.features.extract import Extractor
from facefold.inference.bundle import CENTRE, FEATURES
from facefold.models.estimator import Estimator


def bundle_graph(
    model: Estimator, extractor: Extractor, faces: np.ndarray, features: np.ndarray
) -> bytes:
    """`faces` are a few crops, and `features` what the model is given for them."""
    is_centred = model.recipe.centre_on is not None
    if extractor.network is None and not is_centred:
        return model.to_onnx(features).SerializeToString()
    graph = compose.add_prefix(model.to_onnx(features.astype(np.float32)), "model.")
    if is_centred:
        graph = _chain(_centring(features.shape[1:], graph), graph)
    if extractor.network is not None:
        from facefold.networks.onnx import to_onnx

        first = to_onnx(extractor.network, extractor.preprocessing(faces), output="features")
        graph = _chain(first, graph)
    return graph.SerializeToString()


def _chain(first: ModelProto, second: ModelProto) -> ModelProto:
    # One graph has one version of the operators, and of the format.
    if helper.make_opsetid("", _opset(first)) not in second.opset_import:
        second = version_converter.convert_version(second, _opset(first))
    second.ir_version = first.ir_version
    link = first.graph.output[0].name, second.graph.input[0].name
    return compose.merge_models(first, second, [link])


def _centring(shape: tuple[int, ...], before: ModelProto) -> ModelProto:
    """Features of this `shape`, less a second input: the person's mean, flattened."""
    nodes = [
        helper.make_node("Shape", ["uncentred"], ["centring.shape"]),
        helper.make_node("Flatten", ["uncentred"], [FEATURES]),
        helper.make_node("Sub", [FEATURES, CENTRE], ["centring.difference"]),
        helper.make_node("Reshape", ["centring.difference", "centring.shape"], ["centred"]),
    ]
    uncentred, centred = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, *shape])
        for name in ("uncentred", "centred")
    )
    centre = helper.make_tensor_value_info(CENTRE, TensorProto.FLOAT, [None])
    graph = helper.make_graph(nodes, "centring", [uncentred, centre], [centred])
    opset = helper.make_opsetid("", _opset(before))
    return helper.make_model(graph, opset_imports=[opset], ir_version=before.ir_version)


def _opset(model: ModelProto) -> int:
    """Its version of the standard operators."""
    return max(entry.version for entry in model.opset_import if not entry.domain)
