"""Unpacking downloads. Only plain files are written, and only inside the target."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath, PureWindowsPath
from stat import S_ISLNK
from typing import IO

from facefold.errors import UserError
from facefold.files import atomic
from facefold.media.frames import check_file, damaged

MAX_BYTES = 250_000_000_000
MAX_FILES = 5_000_000
_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, BadGzipFile, EOFError, zlib.error, lzma.LZMAError)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and not path.is_dir()


def unpack(archive: Path, target: Path) -> None:
    """Replace `target` by a folder of the archive's files, whole or not at all."""
    check_file(archive)
    if archive.resolve().is_relative_to(target.resolve()):
        raise UserError(f"Unpacking to {target} would replace {archive}; choose another folder.")
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    try:
        with atomic(target) as draft:
            draft.mkdir()
            for name, content in members(archive, shutil.disk_usage(draft).free):
                path = draft / _inside(archive, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                with content, path.open("wb") as file:
                    shutil.copyfileobj(content, file)
    except _DAMAGE as error:
        raise damaged(archive, str(error).splitlines()[0]) from error
    except (
        OSError,
        RuntimeError,
        UnicodeError,
    ) as error:  # RuntimeError: a password, or Deflate64.
        raise UserError(
            f"{archive} cannot be unpacked ({error}); unpack it yourself and give the folder."
        ) from error


def _zip_members(archive: Path, free: int) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(archive, metadata_encoding="utf-8") as file:
        entries = [entry for entry in file.infolist() if not entry.filename.endswith(("/", "\\"))]
        _check_size(archive, len(entries), sum(entry.file_size for entry in entries), free)
        for entry in entries:
            if S_ISLNK(entry.external_attr >> 16):
                raise _not_plain(archive, entry.filename)
            yield entry.filename, file.open(entry)


def _tar_members(archive: Path, free: int) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(archive) as file:
        size = 0
        for count, entry in enumerate(file, 1):  # A tar has no index to check beforehand.
            size += entry.size
            _check_size(archive, count, size, free)
            if entry.isfile() and (content := file.extractfile(entry)):
                yield entry.name, content
            elif not entry.isdir():
                raise _not_plain(archive, entry.name)
        # tarfile takes a cut between two files for the end, which is marked by blocks of zeros.
        file.fileobj.seek(file.offset)
        if file.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("its end marker is missing")


def _check_size(archive: Path, count: int, size: int, free: int) -> None:
    """Sizes are as declared; neither zipfile nor tarfile ever yields more."""
    if count > MAX_FILES or size > MAX_BYTES:
        raise UserError(
            f"{archive} unpacks to over {MAX_BYTES // 10**9} GB or {MAX_FILES:,} files; "
            "if that is right, unpack it yourself and give the folder."
        )
    if size > free:
        raise UserError(f"{archive} unpacks to more than the {free / 1e9:.1f} GB free; make room.")


def _inside(archive: Path, name: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or any(p == ".." or PureWindowsPath(p).drive for p in path.parts):
        raise UserError(f"{archive} would write {name!r} outside its folder; get another copy.")
    return path


def _not_plain(archive: Path, name: str) -> UserError:
    return UserError(f"{archive} holds a link or device ({name!r}); pack the files themselves.")
