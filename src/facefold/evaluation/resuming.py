"""Finished folds are kept until their records are safe.

DVC deletes the outputs of a stage that it has not seen succeed, however complete they are.
"""

import shutil
from pathlib import Path

from facefold.files import read_json, write_json

_NOTES = Path(".facefold/finished")
_LOCK = Path("dvc.lock")


def discard(folders: list[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def discard_later(stage: str, folders: list[Path]) -> None:
    write_json(_NOTES / f"{stage}.json", list(map(str, folders)))


def settle() -> None:
    """Discard the work of the stages that DVC has locked since. The others will run again."""
    for note in _NOTES.glob("*.json"):
        if _LOCK.exists() and _LOCK.stat().st_mtime_ns >= note.stat().st_mtime_ns:
            discard(list(map(Path, read_json(note))))
        note.unlink()
