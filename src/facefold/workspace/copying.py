"""Copying a data set into the workspace and under DVC. The originals are only read."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from facefold.datasets import RawData
from facefold.datasets.dataset import MARKER
from facefold.datasets.matching import FORMER_ID
from facefold.errors import UserError
from facefold.files import atomic, file_digest
from facefold.progress import Progress


def import_dataset(dataset: RawData, target: Path, progress: Progress) -> bool:
    """Returns whether the set got a new table, as its own would not work in the copy."""
    files = [Path(os.path.normpath(path)) for path in dataset.files]
    contained = all(path.is_relative_to(dataset.root) for path in files)
    scattered = not (contained and dataset.movable)
    if contained and dataset.root.is_relative_to(target.absolute()):
        _version(target)
        return False

    table = None
    base, folder = dataset.root, Path()
    if scattered:
        rows = dataset.manifest if dataset.whole is None else dataset.whole
        if dataset.preparation.exclude:  # That list knows the samples by their old paths.
            rows = rows.assign(**{FORMER_ID: rows["id"].str.replace(r"^(\.\./)+", "", regex=True)})
        sources = [Path(os.path.normpath(base / source)) for source in rows["source"]]
        named = set(sources)
        files = [path for path in files if path in named or path.parent in named]
        base, folder = Path(os.path.commonpath([path.parent for path in sources])), Path("media")
        paths = [(folder / path.relative_to(base)).as_posix() for path in sources]
        table = rows.assign(source=paths).rename(columns={"source": "path"})
    copies = {folder / path.relative_to(base): path for path in files}
    if scattered and dataset.synthetic:
        copies[Path(MARKER)] = dataset.root / MARKER

    with suppress(_AlreadyThereError), atomic(target) as draft:
        for done, (name, path) in enumerate(copies.items(), 1):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, draft / name)
            progress.update("Copying", done, len(copies))
        if table is not None:
            # Not CSV, in which a spreadsheet would run a label such as "=1+1".
            table.drop(columns="id").to_parquet(draft / "labels.parquet", index=False)
        if target.exists():  # Adding the same data again is harmless; other data replaces nothing.
            if _contents(draft) == _contents(target):
                raise _AlreadyThereError
            raise UserError(
                f"{target} holds other data; choose another --name, or remove it first."
            )
    _version(target)
    return scattered


class _AlreadyThereError(Exception):
    pass


def _contents(folder: Path) -> dict[Path, str]:
    return {p.relative_to(folder): file_digest(p) for p in folder.rglob("*") if p.is_file()}


def _version(folder: Path) -> None:
    command = [sys.executable, "-m", "dvc", "add", folder.as_posix()]
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if done.returncode:
        raise UserError(f"DVC could not version {folder}: {done.stderr.strip()}")
