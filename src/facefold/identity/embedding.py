"""A unit vector for each sample that is near those of the same person."""

from pathlib import Path

import cv2
import numpy as np

from facefold.errors import UserError
from facefold.faces import load_detector
from facefold.parallel import map_spans
from facefold.progress import SILENT, Progress
from facefold.runtime import Runtime

# tools/identity/ trains it. Its hash stands here so that new weights change the code, and with it
# every result that used them.
SHIPPED = Path(__file__).with_name("identity.onnx")
SHIPPED_SHA256 = "f8a013aed882fe8431755870c690e7647cd9074f612ac57bff282cbb3ebee7c6"

FRAMES = 3  # Of a clip.
BATCH = 16
LOOKED_AT, WIDE = 12, 0.8  # Crops are wide if in so many, the face fills less of the side.
USUAL_SIDE = 112  # For a model that takes any.


def check_model(model: str | None) -> None:
    """Refuse now a named model that `embed` would refuse after the faces are cropped."""
    if model is not None:
        embed(np.full((1, 1, 8, 8, 1), 128, np.uint8), np.arange(1), model)


def embed(
    faces: np.ndarray, rows: np.ndarray, model: str | None = None, progress: Progress = SILENT
) -> np.ndarray:
    """Float32 (len(rows), D) for those rows of the crops, uint8 (N, T, S, S, C).

    It is the mean over a few frames and their mirror images.
    """
    network = _Network(_model_file(model))
    moments = np.unique(((np.arange(FRAMES) + 0.5) * faces.shape[1] / FRAMES).astype(int))

    window = _usual_window(faces, rows)

    def work(span: slice) -> np.ndarray:
        frames = [faces[row, moment][window] for row in rows[span] for moment in moments]
        views = network([view for frame in frames for view in (frame, frame[:, ::-1])])
        return unit(unit(views).reshape(len(rows[span]), 2 * len(moments), -1).mean(axis=1))

    return np.concatenate(list(map_spans(work, len(rows), BATCH, "Telling people apart", progress)))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def _usual_window(faces: np.ndarray, rows: np.ndarray) -> tuple[slice, slice]:
    """Where the face is in a set whose crops are much wider than ours. Otherwise all of a crop."""
    detector, side = load_detector("viola-jones"), faces.shape[2]
    frames = [faces[row, faces.shape[1] // 2] for row in rows[:: -(-len(rows) // LOOKED_AT)]]
    found = [detector.largest(frame[..., 0] if frame.shape[2] == 1 else frame) for frame in frames]
    boxes = [face.box for face in found if face]
    if 2 * len(boxes) > len(frames):
        left, top, width, _ = np.median(boxes, axis=0).clip(0).round().astype(int)
        if width < WIDE * side:
            return slice(top, top + width), slice(left, left + width)
    return slice(None), slice(None)


def _model_file(model: str | None) -> Path:
    if model is not None and not Path(model).is_file():
        raise UserError(f"The identity model {model} is not a file; name an ONNX file.")
    return Path(model) if model else SHIPPED


class _Network:
    """It takes grey or RGB images, channels first or last: bytes, or floats from -1 to 1."""

    def __init__(self, path: Path) -> None:
        self.runtime = Runtime(path.read_bytes())
        shape = self.runtime.shape
        if len(shape) != 4 or (shape[1] in (1, 3)) == (shape[3] in (1, 3)):
            raise UserError(
                f"The identity model {path} takes the shape {shape}; name one that takes a batch "
                "of images with 1 or 3 channels, such as (N, 3, 112, 112)."
            )
        self.path, self.channels_first = path, shape[1] in (1, 3)
        self.channels = shape[1] if self.channels_first else shape[3]
        height, width = shape[2:] if self.channels_first else shape[1:3]
        self.size = width or USUAL_SIDE, height or USUAL_SIDE

    def __call__(self, frames: list[np.ndarray]) -> np.ndarray:
        batch = np.array([self._fitted(frame) for frame in frames])
        if self.channels_first:
            batch = batch.transpose(0, 3, 1, 2)
        vectors = self.runtime(batch if self.runtime.type == np.uint8 else batch / 127.5 - 1)
        if vectors.shape[1] < 16 or not np.isfinite(vectors).all():
            raise UserError(
                f"The identity model {self.path} must give 16 or more finite numbers a face; "
                "name a face-recognition model, whose first output is the embedding."
            )
        return vectors

    def _fitted(self, frame: np.ndarray) -> np.ndarray:
        method = cv2.INTER_AREA if len(frame) >= max(self.size) else cv2.INTER_CUBIC
        image = cv2.resize(frame, self.size, interpolation=method)  # Grey loses its axis.
        if image.ndim == 3 and self.channels == 1:
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        return image if image.ndim == 3 else np.dstack([image] * (self.channels or 1))
