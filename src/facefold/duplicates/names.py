"""File names that say where a sample came from: `a_aug3`, `a_frame12`, `a_jpg.rf.HASH`."""

import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

FOLLOWING = 4  # Each sample is linked with so many of its stem, so that the pairs stay few.

_EDIT = (
    r"aug(?:ment(?:ed|ation)?)?|[hv]?flip(?:ped)?|mirror(?:ed)?|rot(?:ated?|ation)?|zoom(?:ed)?"
    r"|shift(?:ed)?|nois[ey]|blur(?:red)?|bright(?:ness)?|copy|orig(?:inal)?|frame"
)
_MARK = re.compile(
    r"(?:_(?:jpe?g|png|bmp|webp|tiff?))?\.rf\.[0-9a-f]{8,}$"  # Roboflow's exports.
    rf"|(?:[ ._-]+(?:{_EDIT})[ ._-]*\d*)+$"
    r"|^aug(?:mented)?\d*[_-]"
)
_NO_STEMS = {"", "img", "image", "face", "pic", "photo"}  # What follows these is only a counter.


def shared_stems(*manifests: "pd.DataFrame") -> list[list[int]]:
    """The groups of samples with one label whose names differ only by such marks, each in the
    order of its numbers. Rows count through the manifests, laid end to end."""
    import pandas as pd  # The processes that compare images load this package too.

    # A table of pixels, or a video cut into parts, is the source of many rows and names none.
    sources = [each["source"].mask(each["source"].duplicated(keep=False), "") for each in manifests]
    labels = pd.concat([each["label"] for each in manifests])
    groups: dict[tuple[str, str], list[tuple[list[int], int]]] = {}
    marked = set()
    for row, (source, label) in enumerate(zip(pd.concat(sources), labels, strict=True)):
        stem = name = PurePosixPath(source).stem.lower()
        while _MARK.search(stem):
            stem = _MARK.sub("", stem)
        if stem in _NO_STEMS or stem == label.lower():
            continue
        numbers = [int(number) for number in re.findall(r"\d+", name)]
        groups.setdefault((label, stem), []).append((numbers, row))
        if stem != name:
            marked.add((label, stem))
    shared = [rows for key, rows in groups.items() if key in marked and len(rows) > 1]
    return [[row for _, row in sorted(rows)] for rows in shared]


def named_pairs(*manifests: "pd.DataFrame") -> tuple[np.ndarray, np.ndarray]:
    """The `hints` of `find_twins`, within one set or between two."""
    pairs = []
    for rows in shared_stems(*manifests):
        for place, row in enumerate(rows):
            pairs += [sorted((row, later)) for later in rows[place + 1 : place + 1 + FOLLOWING]]
    if len(manifests) == 2:
        split = len(manifests[0])
        pairs = [[row, other - split] for row, other in pairs if row < split <= other]
    first, second = np.array(pairs, int).reshape(-1, 2).T
    return first, second
