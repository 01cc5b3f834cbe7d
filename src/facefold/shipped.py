"""The model that facefold ships. Prediction, the audit and the FER+ weights all read this file."""

from pathlib import Path

FOLDER = Path(__file__).parent / "inference" / "everyday"
MODEL = FOLDER / "model.onnx"
# It stands here so that new weights change the code, and with it every result that used them.
MODEL_SHA256 = "8a557576a107f3b6323a5b2e91cf9cb06b83c55f45f9c7e670679452f302101f"
