"""Arrays that are written a few rows at a time."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def write_rows(path: Path, count: int, chunks: Iterable[np.ndarray]) -> str:
    """Stream chunks into one `.npy` file of `count` rows, and return the hash of its values.

    Unlike a writable memory map, this keeps no pages resident, and a full disk raises an error.
    """
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for number, chunk in enumerate(chunks):
            chunk = np.ascontiguousarray(chunk)
            if number == 0:
                header = np.lib.format.header_data_from_array_1_0(chunk)
                np.lib.format.write_array_header_1_0(
                    file, {**header, "shape": (count, *chunk.shape[1:])}
                )
            file.write(chunk.data)
            digest.update(chunk.data)
    return digest.hexdigest()
