"""Copying a data set into the workspace and under DVC. The originals are only read."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from facefold.datasets import Dataset
from facefold.errors import UserError
from facefold.files import atomic, file_digest
from facefold.progress import Progress


def import_dataset(dataset: Dataset, target: Path, progress: Progress) -> bool:
    """Returns whether the set got a new table, as its own pointed outside its folder."""
    files = [Path(os.path.normpath(path)) for path in dataset.files]
    scattered = not all(path.is_relative_to(dataset.root) for path in files)
    scattered = scattered or any(map(os.path.isabs, dataset.manifest["source"]))
    if dataset.root.is_relative_to(target.absolute()) and not scattered:
        _version(target)
        return False

    table = None
    base, folder = dataset.root, Path()
    if scattered:
        sources = [Path(os.path.normpath(base / source)) for source in dataset.manifest["source"]]
        named = set(sources)
        files = [path for path in files if path in named or path.parent in named]
        base, folder = Path(os.path.commonpath([path.parent for path in sources])), Path("media")
        paths = [(folder / path.relative_to(base)).as_posix() for path in sources]
        table = dataset.manifest.assign(source=paths).rename(columns={"source": "path"})
    copies = {folder / path.relative_to(base): path for path in files}
    if scattered and dataset.synthetic:
        copies[Path("SYNTHETIC.txt")] = dataset.root / "SYNTHETIC.txt"

    with atomic(target.with_name(f".{target.name}.incoming")) as draft:
        for done, (name, path) in enumerate(copies.items(), 1):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, draft / name)
            progress.update("Copying", done, len(copies))
        if table is not None:
            table.drop(columns="id").to_csv(draft / "labels.csv", index=False)
    _settle(target.with_name(f".{target.name}.incoming"), target)
    _version(target)
    return scattered


def _settle(incoming: Path, target: Path) -> None:
    """Adding the same data again is harmless; other data never replaces what is there."""
    if not target.exists():
        incoming.rename(target)
        return
    same = _contents(incoming) == _contents(target)
    shutil.rmtree(incoming)
    if not same:
        raise UserError(f"{target} holds other data; choose another --name, or remove it first.")


def _contents(folder: Path) -> dict[Path, str]:
    return {p.relative_to(folder): file_digest(p) for p in folder.rglob("*") if p.is_file()}


def _version(folder: Path) -> None:
    command = [sys.executable, "-m", "dvc", "add", folder.as_posix()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"DVC could not version {folder}: {done.stderr.strip()}")
