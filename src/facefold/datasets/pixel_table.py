"""The CSV form of FER-2013: a row for each square image, its grey values separated by spaces."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from typing import IO

import numpy as np
import pandas as pd

from facefold.errors import UserError
from facefold.files import atomic, file_digest, value_digest
from facefold.media.frames import check_file, damaged
from facefold.sources import code_digest

MAX_ROWS = 2_000_000
_OPENERS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SUFFIXES = (".csv", *(f".csv{suffix}" for suffix in _OPENERS))
_BATCH = 32  # Rows parsed at once: few enough that the working arrays stay in the CPU's cache.
_MAX_LINE = 1_100_000  # Enough for 512 x 512 values.
_PADDING = b' "\r\n'


def read_header(path: Path) -> list[str]:
    with _open(path) as file:
        return _header(file)[0]


def read_pixel_table(path: Path, cache: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    """The other columns as text, indexed by line number, and the images: (N, S, S) uint8."""
    if cache is None or path.suffix.lower() not in _OPENERS:
        return _read(path)
    # Decompressing takes many times as long as parsing, so the result is kept.
    kept = cache / "tables" / value_digest([file_digest(path), code_digest(__name__)])[:24]
    if not kept.exists():
        table, pixels = _read(path)
        with atomic(kept) as draft:
            draft.mkdir()
            table.to_parquet(draft / "table.parquet")
            np.save(draft / "pixels.npy", pixels)
    return pd.read_parquet(kept / "table.parquet"), np.load(kept / "pixels.npy")


def _read(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    rows, pixels, side = {}, bytearray(), 0
    with _open(path) as file:
        names, separator = _header(file)
        column = names.index("pixels")
        lines = enumerate(iter(lambda: file.readline(_MAX_LINE), b""), 2)
        while batch := list(islice(lines, _BATCH)):
            if batch[-1][0] > MAX_ROWS + 1:
                raise UserError(f"{path} has over {MAX_ROWS:,} rows; split it.")
            texts = {}
            for number, line in batch:
                if not line.strip(_PADDING + separator):
                    continue
                cells = [cell.strip(_PADDING) for cell in line.split(separator)]
                if len(cells) != len(names):
                    raise damaged(path, f"row {number} has {len(cells)} of {len(names)} cells")
                texts[number] = cells.pop(column)
                rows[number] = [cell.decode() for cell in cells]
            if texts and not side:
                side = max(1, round(median(len(text.split()) for text in texts.values()) ** 0.5))
            if (values := _parse(list(texts.values()), side)) is None:
                number = next(n for n, text in texts.items() if _parse([text], side) is None)
                raise damaged(path, f"row {number} is not {side**2:,} values from 0 to 255")
            pixels += values.data
    names.remove("pixels")
    table = pd.DataFrame(list(rows.values()), list(rows), names, dtype=str)
    table = table[[name for name in names if name]]
    return table, np.frombuffer(pixels, np.uint8).reshape(len(table), side, side)


def _parse(texts: list[bytes], side: int) -> np.ndarray | None:
    """The values of some images in one flat array, or None if any image is faulty.

    Every byte is treated as if it were a number's last digit, in a few passes that NumPy
    vectorises, and then the real last digits are picked. No number is parsed on its own.
    """
    text = np.frombuffer(b" ".join([b"  ", *texts, b""]), np.uint8)
    digits = text - np.uint8(ord("0"))
    is_digit = digits < 10
    if not (is_digit | (text == ord(" "))).all():
        return None
    digits *= is_digit.view(np.uint8)
    has_tens = is_digit[2:-2]
    hundreds = digits[1:-3] * has_tens.view(np.uint8)
    rest = digits[2:-2] * np.uint8(10) + digits[3:-1]
    is_last = is_digit[3:-1] & ~is_digit[4:]
    four_digits = is_digit[:-4] & is_digit[1:-3] & has_tens
    if (is_last & (four_digits | (hundreds > 2) | ((hundreds == 2) & (rest > 55)))).any():
        return None
    last = np.flatnonzero(is_last)
    counts = np.searchsorted(last, np.cumsum([len(text) + 1 for text in texts]))
    if (counts != side**2 * np.arange(1, len(texts) + 1)).any():
        return None
    return (hundreds * np.uint8(100) + rest).take(last)


def _header(file: IO[bytes]) -> tuple[list[str], bytes]:
    line = file.readline(_MAX_LINE).decode("utf-8-sig")
    names = [name.strip(_PADDING.decode()).lower() for name in re.split("[,;]", line)]
    return names, b";" if ";" in line else b","


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    check_file(path)
    opener = _OPENERS.get(path.suffix.lower())
    try:
        with opener(path) if opener else path.open("rb", buffering=1 << 20) as file:
            yield file
    except (OSError, EOFError, UnicodeDecodeError, lzma.LZMAError, zlib.error) as error:
        raise damaged(path, error) from error
