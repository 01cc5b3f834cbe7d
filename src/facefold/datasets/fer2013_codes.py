"""Telling FER-2013 by its content, since other tables use its header with other codes."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from facefold.datasets.dataset import Samples
from facefold.errors import UserError

# The sorted, distinct values of `checksum` over the rows of fer2013.csv. They hold no image.
CHECKSUMS = Path(__file__).with_name("fer2013_checksums.npy")
_EMOTIONS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
_CODES = {str(code): label for code, label in enumerate(_EMOTIONS)}
_ROWS_A_CODE = 200


def checksum(code: str, image: np.ndarray) -> int:
    """Of the code too: the same images also circulate under other codes."""
    return zlib.crc32(image.tobytes(), zlib.crc32(code.encode()))


def is_fer2013(samples: Samples) -> bool:
    """Whether most rows of each code are FER-2013's, with that very code."""
    pixels = np.asarray(samples.pixels)
    rows_by_code = samples.rows.groupby("label").indices
    return all(_share_known(pixels, rows, code) > 0.5 for code, rows in rows_by_code.items())


def has_its_images(samples: Samples) -> bool:
    """Whether more than a stray few images are FER-2013's, whatever they are labelled here."""
    pixels = np.asarray(samples.pixels)
    return sum(_share_known(pixels, np.arange(len(pixels)), code) for code in _CODES) > 0.05


def _share_known(pixels: np.ndarray, rows: np.ndarray, code: str) -> float:
    some = rows[:: len(rows) // _ROWS_A_CODE + 1]
    known = np.load(CHECKSUMS)
    sums = np.array([checksum(code, pixels[row]) for row in some], known.dtype)
    return float(np.mean(known[np.searchsorted(known, sums) % len(known)] == sums))


def with_names(samples: Samples) -> Samples:
    codes = samples.rows["label"]
    labels = codes.map(_CODES)
    if labels.isna().any():
        where = labels.isna().idxmax()
        raise UserError(
            f"{where} has the emotion '{codes[where]}', which is none of FER-2013's codes; "
            "read the table with --layout pixels."
        )
    return replace(samples, rows=samples.rows.assign(label=labels), layout="fer2013")
