"""Computed things, each in a folder named by a hash of all that decides it.

`dvc repro`, the commands and Python share them. A DVC stage keeps those that it uses among its
outputs, as `data/KIND/NAME/KEY`, so that they also travel with `dvc push` and `dvc pull`.
"""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from facefold.files import atomic, value_digest

_KEY = re.compile(r"[0-9a-f]{24}")


def cache_folder() -> Path:
    """Everything in it can be computed again."""
    folder = Path(
        os.environ.get("FACEFOLD_CACHE") or Path(os.environ.get("DVC_ROOT", ""), ".facefold")
    )
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder.absolute()


def entry(kind: str, *inputs: object) -> Path:
    """The folder for what follows from `inputs`. It exists if that has been computed."""
    return find(kind, value_digest(inputs)[:24])


def find(kind: str, key: str) -> Path:
    folder = cache_folder() / kind / key
    if folder.exists():
        with suppress(OSError):  # Pruning takes the least recently used first.
            os.utime(folder)
        return folder
    return next(Path("data", kind).glob(f"*/{key}"), folder).absolute()


def keep(output: Path, entries: Iterable[Path]) -> None:
    """Make a stage's `output` hold these entries. Any other goes back to the cache."""
    wanted = {folder.name: folder for folder in entries}
    output.mkdir(parents=True, exist_ok=True)
    for key, folder in wanted.items():
        _copy(folder, output / key)
    for folder in sorted(output.iterdir()):
        if folder.is_dir() and folder.name not in wanted:
            if not folder.name.startswith("."):
                _copy(folder, cache_folder() / output.parent.name / folder.name)
            shutil.rmtree(folder)


def _copy(source: Path, target: Path) -> None:
    if not target.exists():
        with atomic(target) as draft:
            shutil.copytree(source, draft, copy_function=shutil.copyfile)


def prune(most: int) -> tuple[int, int]:
    """Delete the least recently used entries, down to `most` bytes. Returns those freed and left.

    Only what is named by a key is touched, as the folder may be one that the user chose.
    """
    entries = [path for path in cache_folder().glob("*/*") if _KEY.match(path.name)]
    sizes = {path: _size(path) for path in entries}
    left = total = sum(sizes.values())
    for path in sorted(entries, key=lambda path: path.stat().st_mtime):
        if left <= most:
            break
        # Renamed first: an entry that is half deleted must not pass for a whole one.
        with TemporaryDirectory(dir=path.parent) as scratch:
            path.rename(Path(scratch, path.name))
        left -= sizes[path]
    return total - left, left


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
