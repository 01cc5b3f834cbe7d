"""Computed things, each in a folder named by a hash of all that decides it.

`dvc repro`, the commands and Python share them. A DVC stage keeps those that it uses among its
outputs, as `data/KIND/NAME/KEY`, so that they also travel with `dvc push` and `dvc pull`.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from facefold.files import atomic, value_digest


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
