"""Bundles and the predictor, on ONNX Runtime. Nothing here loads torch."""
