"""What a reader finds, and the data set that is made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.datasets.held import Held, held_frames
from facefold.labels import ordered
from facefold.media import Frame, read_frames
from facefold.settings.preparation import Preparation

MARKER = "SYNTHETIC.txt"  # Beside a set that facefold drew. It holds face crops, unless it says:
UNCROPPED = "They have a margin, for a detector to work on.\n"
IN_MEMORY = "(in memory)"  # Stands for a file's name where the data came from Python.


@dataclass
class Samples:
    """A reader's result.

    `rows` holds `source`, `label` and whatever else is known; `id` defaults to `source`.
    `tables` names the files, other than the sources, that were read.
    """

    rows: pd.DataFrame
    tables: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cropped: bool = False
    pixels: Held | None = None
    movable: bool = True
    repeats: str = "second copies"  # What to call the rows that repeat an `id`.
    restricted: bool = False
    layout: str | None = None  # If the content shows more than was recognised.


@dataclass(frozen=True, eq=False)
class RawData:
    """Labelled samples, one a row of `manifest`."""

    layout: str
    root: Path
    manifest: pd.DataFrame = field(repr=False)
    pixels: Held | None = field(repr=False)  # If a table or an array holds the images.
    cropped: bool  # The layout is known to hold face crops.
    clips: bool
    synthetic: bool
    restricted: bool  # For research only, and its faces may not be republished.
    movable: bool  # A copy of `files` in another folder reads the same.
    notes: tuple[str, ...]  # What the reader skipped or decided.
    files: tuple[Path, ...] = field(repr=False)  # Every existing file that the result depends on.
    unused: tuple[str, ...] = field(default=(), repr=False)  # Media that are in no sample.
    name: str = ""
    path: Path = Path()  # What was read: the root, or a table in it.
    preparation: Preparation = field(default_factory=Preparation)
    archive: dict[str, str] | None = None  # The `file` that was unpacked, and its `sha256`.
    whole: pd.DataFrame | None = field(default=None, repr=False)  # Before samples were chosen.
    digest: str | None = None  # Of what came from Python, and is in none of `files`.

    @property
    def grey(self) -> bool:
        """Whether all images are known to be grey, and lie decoded in one array (N, H, W)."""
        return isinstance(self.pixels, np.ndarray) and self.pixels.ndim == 3

    @property
    def understood(self) -> dict[str, Any]:
        """How the files were read, in plain values for a record."""
        manifest = self.manifest
        return {
            "layout": self.layout,
            "pattern": self.preparation.pattern,
            "kind": "clips" if self.clips else "stills",
            "samples": len(manifest),
            "classes": class_counts(manifest),
            "subjects": manifest["subject"].nunique() if "subject" in manifest else None,
            "splits": split_counts(manifest),
            "unused": len(self.unused),
            "notes": list(self.notes),
        }

    def describe(self) -> str:
        """What was understood, for the user to check before any work is done."""
        found = self.understood
        how = f"the pattern '{found['pattern']}'"
        if found["pattern"] is None:
            how = f"the layout '{self.layout}'"
        details = [
            f"Classes: {counted(found['classes'])}",
            f"Subjects: {found['subjects'] or 'unknown'}",
            f"Splits: {counted(found['splits']) or 'none'}",
            *self.notes,
        ]
        heading = f"{self.name}: {found['samples']:,} {found['kind']}, read by {how}."
        return "\n  ".join([heading, *details])

    def frames(self, row: int, count: int) -> list[Frame]:
        """`count` frames of a sample. A missing or broken file raises MediaError."""
        if self.pixels is not None:
            return held_frames(self.pixels[row], count)
        source, *span = self._parts[row]
        start, end = (None if np.isnan(time) else time for time in span)
        return read_frames(self.root / source, count, start, end)

    def file_size(self, row: int) -> float:
        """In bytes. NaN for a sample that is not one whole file."""
        if self.pixels is not None:
            return np.nan
        source, *span = self._parts[row]
        path = self.root / source
        return path.stat().st_size if np.isnan(span).all() and path.is_file() else np.nan

    @cached_property
    def _parts(self) -> list[tuple[str, float, float]]:
        """Plain tuples: pandas is slow a cell at a time, and makes no promise about threads."""
        columns = self.manifest.reindex(columns=["source", "start", "end"])
        return list(columns.itertuples(index=False, name=None))


def class_counts(rows: pd.DataFrame) -> dict[str, int]:
    counts = rows["label"].value_counts()
    return {label: int(counts[label]) for label in ordered(counts.index)}


def split_counts(rows: pd.DataFrame) -> dict[str, int]:
    counts = rows["split"].value_counts() if "split" in rows else {}
    return {name: int(counts[name]) for name in ("train", "validation", "test") if name in counts}


def counted(counts: Mapping[str, int], most: int = 12) -> str:
    """As in 'anger 30, fear 32'."""
    shown = [f"{name} {count:,}" for name, count in list(counts.items())[:most]]
    more = f" and {len(counts) - most:,} more" if len(counts) > most else ""
    return ", ".join(shown) + more


def listed(what: str, names: Sequence[str]) -> list[str]:
    """A note that counts `names` and shows the first few, or no note if there are none."""
    return [f"{what}: {len(names):,} ({first_few(names)})."] if names else []


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
