"""A fitted model, with any frozen network before it, as one ONNX graph that gives logits."""

import numpy as np
from onnx import compose, helper, version_converter

from facefold.features.extract import Extractor
from facefold.models.estimator import Estimator


def bundle_graph(
    model: Estimator, extractor: Extractor, faces: np.ndarray, features: np.ndarray
) -> bytes:
    """`faces` are a few crops, and `features` what the model is given for them."""
    if extractor.network is None:
        return model.to_onnx(features).SerializeToString()
    from facefold.networks.onnx import to_onnx

    first = to_onnx(extractor.network, extractor.preprocessing(faces), output="features")
    second = compose.add_prefix(model.to_onnx(features.astype(np.float32)), "model.")
    # One graph has one version of the operators, and of the format.
    (opset,) = (entry.version for entry in first.opset_import if not entry.domain)
    if helper.make_opsetid("", opset) not in second.opset_import:
        second = version_converter.convert_version(second, opset)
    second.ir_version = first.ir_version
    link = "features", second.graph.input[0].name
    return compose.merge_models(first, second, [link]).SerializeToString()
