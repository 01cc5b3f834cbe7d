"""The files of a data set, listed once for all readers."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

import pandas as pd

from facefold.datasets.tables import TABLE_SUFFIXES
from facefold.errors import UserError
from facefold.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_junk, numbered_series

_Item = TypeVar("_Item")


@dataclass
class Tree:
    """`files` are POSIX paths relative to `root`, sorted, without junk."""

    root: Path
    files: list[str]
    chosen: str | None = None  # The table that the user gave in place of a folder.
    pattern: str | None = None  # The pattern that the user gave.
    cache: Path | None = None  # A folder in which to keep what is slow to decompress.
    base: Path | None = None  # Where the user says that a table's paths start.

    @classmethod
    def of(cls, path: Path) -> "Tree":
        """Everything under a folder, or a table and the files beside it."""
        if path.is_dir():
            return cls(path, sorted(_walk(path, "", (path.resolve(),)), key=composed))
        beside = [file.name for file in path.parent.iterdir() if not is_junk(file.name)]
        return cls(path.parent, sorted(beside), path.name)

    @cached_property
    def images(self) -> list[str]:
        return [file for file in self.files if file.lower().endswith(IMAGE_SUFFIXES)]

    @cached_property
    def videos(self) -> list[str]:
        return [file for file in self.files if file.lower().endswith(VIDEO_SUFFIXES)]

    @cached_property
    def media(self) -> list[str]:
        return self.images + self.videos

    @cached_property
    def series(self) -> dict[str, list[str]]:
        """The folders whose media are two or more numbered images, each with those in order."""
        folders = defaultdict(list)
        for file in self.media:
            folder, _, name = file.rpartition("/")
            folders[folder].append(name)
        numbered = {folder: numbered_series(names) for folder, names in folders.items()}
        return {folder: names for folder, names in numbered.items() if len(names) > 1}

    def named(self, *names: str) -> list[str]:
        """The files that have one of these names, in any folder and letter case."""
        wanted = {name.lower() for name in names}
        return [file for file in self.files if file.rpartition("/")[2].lower() in wanted]

    def inner(self) -> "Tree | None":
        """The only folder, if nothing but the likes of a README lies beside it."""
        folders = {file.partition("/")[0] for file in self.files if "/" in file}
        data = IMAGE_SUFFIXES + VIDEO_SUFFIXES + TABLE_SUFFIXES
        loose = any("/" not in file and file.lower().endswith(data) for file in self.files)
        if len(folders) != 1 or loose:
            return None
        inside = [file.partition("/")[2] for file in self.files if "/" in file]
        return Tree(self.root / folders.pop(), inside, pattern=self.pattern, cache=self.cache)


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter; other systems keep them as one."""
    return normalize("NFC", text)


def ending(expression: str) -> re.Pattern[str]:
    """A regular expression for the last parts of a path, short of its extension."""
    return re.compile(rf"(?:.*/)?{expression}\.\w+", re.IGNORECASE)


def spread(items: Sequence[_Item], most: int = 2000) -> Sequence[_Item]:
    """At most so many of the items, from all over."""
    return items[:: len(items) // most + 1]


def mostly(files: Sequence[str], name: re.Pattern[str]) -> bool:
    """Whether over half of the files are named so, judged by a sample."""
    sample = spread(files)
    return 2 * sum(1 for file in sample if name.fullmatch(file)) > len(sample)


def parse_names(files: Sequence[str], name: re.Pattern[str]) -> pd.DataFrame:
    """A row for each file that is named so: its `source` and the expression's named groups."""
    matches = filter(None, map(name.fullmatch, files))
    rows = [(match.string, *match.groupdict("").values()) for match in matches]
    return pd.DataFrame(rows, columns=["source", *name.groupindex], dtype=str)


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
    """Follow links, except back to a folder `above`."""
    try:
        with os.scandir(folder) as found:
            entries = [entry for entry in found if not is_junk(entry.name)]
    except OSError as error:
        raise UserError(
            f"{folder} cannot be listed ({error.strerror}); check its rights."
        ) from None
    for entry in entries:
        if not entry.name.isascii() and re.search("[\ud800-\udfff]", entry.name):
            raise UserError(f"The name of {entry.path!a} is not UTF-8; rename it.")
        if not entry.is_dir():
            yield prefix + entry.name
        elif (real := Path(entry).resolve()) not in above:
            yield from _walk(Path(entry), f"{prefix}{entry.name}/", (*above, real))
