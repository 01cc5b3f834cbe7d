"""Hashes of content, and outputs that appear whole or not at all."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from facefold.errors import UserError

_PREFIX, _SUFFIX, _LOCK = ".facefold-", ".partial", ".lock"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_digest(value: Any) -> str:
    """SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def weights_digest(name: str | None) -> str | None:
    """The hash of a weights file or folder that a setting names."""
    if name is None:
        return None
    path = Path(name)
    if not path.exists():
        raise UserError(f"The weights {name} do not exist; check the path.")
    files = [path] if path.is_file() else sorted(filter(Path.is_file, path.iterdir()))
    return value_digest([file_digest(file) for file in files])


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_bytes(text.encode())


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to build a file or folder; it replaces `target` only on success."""
    with scratch_folder(target.parent) as scratch:
        draft = scratch / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / f"{target.name}.replaced")  # A rename cannot overwrite folders.
        draft.replace(target)


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """A folder that git and DVC ignore, locked for as long as this process lives and needs it."""
    from filelock import FileLock  # It loads asyncio, which a command that only reads can spare.

    folder.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(folder.absolute())
    scratch = Path(mkdtemp(_SUFFIX, _PREFIX, folder))
    try:
        with FileLock(scratch / _LOCK):
            (scratch / ".gitignore").write_bytes(b"*\n")
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@cache  # Once a process, or filling a folder would list it again for each file.
def _remove_abandoned(folder: Path) -> None:
    """What killed writers left. One that holds only its lock may be starting right now."""
    from filelock import FileLock

    for scratch in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError):  # The lock is held, or its writer has just finished.
            if any(path.name != _LOCK for path in scratch.iterdir()):
                with FileLock(scratch / _LOCK, timeout=0):
                    pass
                shutil.rmtree(scratch)
