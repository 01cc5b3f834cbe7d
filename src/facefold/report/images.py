"""Faces and heat maps as images inside a page."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from PIL import Image

_COLD, _HOT = np.array([200, 30, 60]), np.array([255, 225, 60])


def data_uri(pixels: np.ndarray) -> str:
    """`pixels` is uint8 (height, width, 3)."""
    file = BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=88, optimize=True)
    return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"


def overlay(heat: np.ndarray, face: np.ndarray) -> np.ndarray:
    """`heat` (rows, columns) stretched over `face` (S, S, 3), from its lowest value to its peak."""
    scaled = (heat - heat.min()) / (np.ptp(heat) or 1)
    resized = Image.fromarray(scaled.astype("f4")).resize(face.shape[:2], Image.Resampling.BILINEAR)
    weight = np.asarray(resized)[..., None]
    colour, opacity = _COLD + (_HOT - _COLD) * weight, 0.85 * weight
    grey = 0.8 * face.mean(axis=2, keepdims=True)
    return (grey + (colour - grey) * opacity).astype(np.uint8)
