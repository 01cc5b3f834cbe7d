"""Finding the files that a table names, also where the table lies apart from them."""

import os
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path

import pandas as pd

from facefold.datasets.columns import SPLITS
from facefold.datasets.matching import Paths, without_extension
from facefold.datasets.names import code_of
from facefold.datasets.roles import folder_of, splits_in
from facefold.datasets.tree import Tree, composed
from facefold.errors import UserError
from facefold.media.kinds import is_junk, is_media, is_video

_LEVELS_UP = 3  # As far as a table may lie below the top of a data set.
_MOST_FOLDERS = 100_000  # Searched for files that no path leads to.


def locate(tree: Tree, folder: Path, rows: pd.DataFrame) -> tuple[list[str], list[str], bool]:
    """Each `source` relative to the root and as spelt on disk; notes; and whether the same paths
    would be found in a copy of the root. The table lies in `folder`."""
    paths = rows["source"].str.replace("\\", "/")
    if (paths == "").any():
        raise UserError(f"{(paths == '').idxmax()} has no path; give every row one.")
    start = tree.base.absolute() if tree.base else folder
    if not start.is_dir():
        raise UserError(f"{start} is no folder; give --images the one that holds the images.")
    if sources := _as_written(tree.root, start, paths):
        return sources, [], tree.base is None and not any(map(_leaves, paths))
    for place in [start] if tree.base else _places(tree, folder):
        sources = _as_written(tree.root, place, paths) or _searched(tree.root, place, rows, paths)
        if sources:
            note = f"The paths do not start beside the table; '{paths.iloc[0]}' is {sources[0]}."
            return sources, [note], False
    raise UserError(
        f"{paths.index[0]} names '{rows['source'].iloc[0]}', which does not exist, nor does any "
        f"other file in the table; give paths relative to {start}, or their folder with --images."
    )


def _places(tree: Tree, folder: Path) -> list[Path]:
    """Where else to look. Above a table that was given, no further than the first images, as
    the next folder may hold another set with the same names."""
    if not tree.chosen:
        return list(dict.fromkeys([tree.root, folder]))
    above = folder.parents[:-2][:_LEVELS_UP]  # Never as high as / or /home.
    return list(islice(filter(_media, [folder, *above]), 1))


def _as_written(root: Path, start: Path, paths: pd.Series) -> list[str]:
    """No paths if none of them exists."""

    @cache
    def entries(folder: Path) -> dict[str, str]:
        names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
        return {composed(name).casefold(): name for name in names} | {name: name for name in names}

    sources = [_as_on_disk(root, start / text, entries) for text in paths]
    if not any((root / source).exists() for source in sources):
        return []
    for where, text, source in zip(paths.index, paths, sources, strict=True):
        if not is_media(Path(source)) and not (root / source).is_dir():
            raise UserError(
                f"{where} names '{text}', which is no image, video or folder of frames; "
                "give a file's name with its extension."
            )
    return sources


def _as_on_disk(root: Path, target: Path, entries: Callable[[Path], dict[str, str]]) -> str:
    """Windows and macOS forgive another letter case or form of accent, so tables have them."""
    path, spelt = root, []
    for part in Path(os.path.relpath(target, root)).parts:
        names = entries(path)
        spelt.append(names.get(part) or names.get(composed(part).casefold(), part))
        path = path / spelt[-1]
    return "/".join(spelt)


def _searched(root: Path, place: Path, rows: pd.DataFrame, paths: pd.Series) -> list[str]:
    """By the ends of the paths, among the files and folders below `place`. No paths unless most
    are found, as a few names agree by chance."""
    files = _media(place)
    known = [*files, *sorted({file.rpartition("/")[0] for file in files} - {""})]
    whole, short = Paths(known, place), Paths(map(_shortened, known), place)
    frames = {file for file in files if file.rpartition("/")[0].rpartition("/")[2].isdigit()}
    splits = rows["split"].str.lower().map(SPLITS) if "split" in rows else [None] * len(rows)
    found = {}
    for (where, text), split in zip(paths.items(), splits, strict=True):
        choices = [known[number] for number in whole.find(text)]
        if not choices:
            alike = (known[number] for number in short.find(_shortened(text)))
            choices = [name for name in alike if _may_stand_for(Path(text), Path(name))]
        if len(choices) > 1 and not is_media(Path(text)):  # The clip 1, not each clip's 1.jpg.
            choices = [name for name in choices if name not in frames] or choices
        if len(choices) > 1:  # train/ and test/ may both count their files from 1.
            choices = [name for name in choices if split in splits_in(folder_of(name))] or choices
        if len(choices) > 1:
            raise UserError(
                f"{where} names '{text}', which may be {place / choices[0]} or "
                f"{place / choices[1]}; give the right folder with --images, or longer paths."
            )
        if choices:
            found[where] = choices[0]
    if 2 * len(found) <= len(paths):
        return []
    names = (found.get(where, text.lstrip("/")) for where, text in paths.items())
    return [Path(os.path.relpath(place / name, root)).as_posix() for name in names]


def _media(place: Path) -> list[str]:
    files = []
    for parent, folders, names in islice(os.walk(place, followlinks=True), _MOST_FOLDERS):
        real = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not is_junk(name) and not real.is_relative_to(Path(parent, name).resolve())
        ]
        inside = Path(parent).relative_to(place)
        files += [(inside / name).as_posix() for name in names if is_media(Path(name))]
    return sorted(files)


def _shortened(path: str) -> str:
    """DFEW's tables name the clip 00012.mp4 as 12."""
    folder, slash, name = without_extension(path).casefold().rpartition("/")
    return folder + slash + (code_of(name) or name)


def _may_stand_for(named: Path, found: Path) -> bool:
    """A video's name may stand for the folder of its frames, but a.jpg is not a.png."""
    if not is_media(named):
        return True
    return named.name.casefold() == found.name.casefold() or (is_video(named) and not found.suffix)


def _leaves(text: str) -> bool:
    """Whether a path depends on where the table lies, even if it ends inside that folder."""
    return Path(text).is_absolute() or ".." in text.split("/")
