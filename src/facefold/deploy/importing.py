"""Someone else's ONNX model as a bundle."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from facefold.deploy.card import imported_card
from facefold.errors import UserError, suggest
from facefold.features.preprocessing import Preprocessing
from facefold.files import file_digest
from facefold.inference.bundle import Adapter, Bundle, Crops, Description, check_target
from facefold.labels import canonical_label
from facefold.media.frames import check_file
from facefold.runtime import Runtime

# What is subtracted from values of 0 to 255, and what they are then divided by.
SCALINGS = {
    "0..1": ([0.0], [255.0]),
    "-1..1": ([127.5], [127.5]),
    "0..255": ([0.0], [1.0]),
    "imagenet": ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
}


def import_model(
    path: Path,
    out: Path,
    *,
    labels: Sequence[str],
    size: int | None,
    channels: str,
    scaling: str,
    equalise: bool = False,
    align: bool = True,
) -> Bundle:
    names = [canonical_label(label) for label in labels]
    if len(names) < 2 or len(set(names)) < len(names) or "" in names:
        raise UserError("--labels takes the name of each output once, in order, between commas.")
    if path.resolve().is_relative_to(out.resolve()):
        raise UserError(f"The bundle would replace {path}; name another folder with --out.")
    check_target(out)
    model = _read(path)
    runtime = Runtime(model)
    count = 1 if channels == "grey" else 3
    channels_first, size = _layout(runtime.shape, count, size)
    mean, deviation = _scaling(scaling, channels)
    adapter = Adapter(channels_first, channels == "bgr", mean, deviation)

    noise = np.random.default_rng(0).integers(0, 256, (4, 1, size, size, count), np.uint8)
    outputs = runtime(adapter.inputs(noise))
    if outputs.shape[1] != len(names):
        raise UserError(f"{path} gives {outputs.shape[1]} values, but --labels has {len(names)}.")
    shares = bool((outputs >= 0).all() and np.allclose(outputs.sum(1), 1, atol=1e-2))
    description = Description(
        out.name,
        names,
        Crops(size, align),
        Preprocessing(size, channels == "grey", equalise=equalise),
        adapter=replace(adapter, gives_probabilities=shares),
        origin={"file": path.name, "sha256": file_digest(path)},
    )
    bundle = Bundle(description, model)
    bundle.save(out, imported_card(description))
    return bundle


def _read(path: Path) -> bytes:
    """The model in one piece, with any weights that lie in files beside it."""
    check_file(path)
    try:
        return onnx.load(path, "protobuf").SerializeToString()
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        raise UserError(f"{path} is no whole ONNX model ({error}); export it again.") from None


def _layout(shape: list[int | None], channels: int, size: int | None) -> tuple[bool, int]:
    if len(shape) != 4 or channels not in (shape[1], shape[3]):
        raise UserError(
            f"The model takes {shape}, not a batch of images with {channels} channels; "
            "check --channels."
        )
    first = shape[1] == channels
    sides = {side for side in (*(shape[2:] if first else shape[1:3]), size) if side}
    if len(sides) != 1:
        raise UserError(f"The model takes {shape}; give its square images' side as --size.")
    return first, sides.pop()


def _scaling(text: str, channels: str) -> tuple[list[float], list[float]]:
    if text in SCALINGS:
        order = -1 if channels == "bgr" else 1
        mean, deviation = (values[::order] for values in SCALINGS[text])
    else:
        try:
            mean, deviation = ([float(n) for n in part.split(",")] for part in text.split("/"))
        except ValueError:
            cure = suggest(text, [*SCALINGS, "MEAN/DEVIATION"])
            raise UserError(f"There is no scaling '{text}'; {cure}") from None
    lengths = {len(mean), len(deviation)} - {1, 1 if channels == "grey" else 3}
    if lengths or min(deviation) <= 0 or not np.isfinite([*mean, *deviation]).all():
        raise UserError(
            f"The scaling '{text}' does not suit {channels} images: it needs one mean and one "
            "positive deviation, or one of each a channel."
        )
    return mean, deviation
