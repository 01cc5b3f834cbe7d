"""Finding the samples that another table names, by id or by path."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import normpath
from pathlib import Path

import pandas as pd

from facefold.datasets.names import code_of
from facefold.datasets.tree import composed
from facefold.errors import UserError
from facefold.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES

# In the order of preference, where a table has several.
PATH = (
    *("path", "filepath", "file_path", "file path", "image_path", "pth", "img_path", "video_path"),
    *("file", "filename", "file_name", "file name", "image", "video", "clip", "source"),
    *("image_name", "image name", "img", "video_name", "image_id"),
)
NAMING = (*PATH, "id")
FORMER_ID = "former_id"  # A column that `facefold add` writes where it gives files new paths.

Parts = tuple[str, ...]


class Paths:
    """Paths below `root`, found by a name that is whole, cut down from the left, or longer."""

    def __init__(self, paths: Iterable[str], root: Path) -> None:
        self._above = _parts(str(root.absolute()))
        self._whole: dict[Parts, list[int]] = defaultdict(list)
        for place, path in enumerate(paths):
            self._whole[_parts(path)].append(place)
        self._endings: dict[int, dict[Parts, list[int]]] = {}

    def find(self, name: str) -> list[int]:
        parts = _parts(name)
        if found := self._whole.get(parts) or self._ending(len(parts)).get(parts):
            return found
        tails = (self._whole.get(parts[start:]) for start in range(1, len(parts)))
        return next(filter(None, tails), [])

    def _ending(self, length: int) -> dict[Parts, list[int]]:
        if length not in self._endings:
            endings = self._endings[length] = defaultdict(list)
            for parts, places in self._whole.items():
                full = _parts("/".join(self._above + parts))
                endings[full[-length:]].extend(places)
        return self._endings[length]


class SampleFinder:
    """The rows of a manifest that a name may mean."""

    def __init__(self, manifest: pd.DataFrame, root: Path) -> None:
        self._root = root
        self._ids = manifest["id"].tolist()
        self._by_id: dict[str, list[int]] = defaultdict(list)
        for column in manifest.columns.intersection(["id", "table_id"]):
            for row, name in enumerate(manifest[column].fillna("")):
                if name and row not in self._by_id[_id_key(name)]:
                    self._by_id[_id_key(name)].append(row)
        self._paths = Paths(manifest["source"], root)
        self._former = Paths(manifest[FORMER_ID].fillna("") if FORMER_ID in manifest else (), root)
        self._stems = Paths(map(without_extension, manifest["source"]), root)

    def find(self, name: str) -> list[int]:
        if found := self._by_id.get(_id_key(name)) or self._paths.find(name):
            return found
        if found := self._former.find(name):
            return found
        if name.startswith("'"):  # A spreadsheet's guard against formulas.
            return self.find(name[1:])
        # A bare number may as well count rows as name the file 7.jpg.
        return [] if code_of(name) else self._stems.find(name)

    def naming_column(self, table: pd.DataFrame) -> pd.Series:
        """Of a table's columns of ids and paths, the one that tells most samples apart."""
        columns = [table[name] for name in NAMING if name in table]
        if len(columns) > 1:
            columns.sort(key=lambda cells: -sum(len(self.find(c)) == 1 for c in cells.unique()))
        names = columns[0]
        for other in columns[1:]:  # A row that was added by hand may fill in only one.
            names = names.mask(names == "", other)
        return names

    def lies_beside(self, path: str) -> bool:
        """Whether a path names a file of the data set's folder, be it a sample or not."""
        parts = _parts(path)
        return any(self._root.joinpath(*parts[start:]).is_file() for start in range(len(parts)))

    def unknown(self, where: str, name: str) -> UserError:
        found = self.find(name)
        cause = f"fits {len(found):,} samples" if found else "is not in the data set"
        example = self._ids[found[0] if found else 0]
        return UserError(f"{where}: {name!r} {cause}; write ids like '{example}'.")


def without_extension(path: str) -> str:
    is_media = path.lower().endswith(IMAGE_SUFFIXES + VIDEO_SUFFIXES)
    return path.rpartition(".")[0] if is_media else path


def _id_key(name: str) -> str:
    """Spreadsheets and pandas turn the id 00012 into 12."""
    return code_of(name) or composed(name)


def _parts(path: str) -> Parts:
    return tuple(normpath(composed(path).replace("\\", "/")).replace("\\", "/").split("/"))
