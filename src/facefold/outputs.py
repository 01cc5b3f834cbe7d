"""Files that a user names as output: none replaces an input, or what facefold did not write.

A command calls `check_output` before its work and `writing` after it. Its own earlier output is
known by content, which survives a copy, a move or a clone.
"""

import hashlib
import mmap
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from facefold.errors import UserError
from facefold.files import atomic

DRAWN = "Drawn by facefold"  # In the metadata of each image, video and plot.

_COMMENTS = {"markdown": "\n<!-- facefold {} -->\n", "latex": "% facefold {}\n"}
# Version 0.1 did not sign its Markdown and LaTeX, so those are known by their form.
_UNSIGNED = re.compile(
    r"(### .*\n\nAccuracy, with its 95% .*\n\n(\| .*\n)+\n(- .*\n)+\n?)+"
    r"|(\\begin\{table\}\n\\centering\n\\caption\{.* Accuracy, with its 95\\% .*\n"
    r"\\begin\{tabular\}.*\n(\\[a-z]+rule\n|.* \\\\\n)+\\end\{tabular\}\n\\end\{table\}\n\n?)+"
)
_LARGEST_TABLE = 2**24  # Bytes. No comparison comes near it.


def check_output(path: Path, is_own: Callable[[Path], bool], inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, or whose content would be lost."""
    if is_stream(path):
        return
    if path.exists():
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise UserError(f"The input {path} would be replaced; give the output another name.")
        if not path.is_file() or (path.stat().st_size and not is_own(path)):
            raise UserError(
                f"{path} would be replaced, and is not as this command wrote it; move it, or give "
                "the output another name."
            )
    check_writable(path)


def check_writable(path: Path) -> None:
    folder = next(parent for parent in destination(path).parents if parent.exists())
    if not folder.is_dir():
        raise UserError(f"{path} cannot be written, as {folder} is no folder; name another place.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise UserError(f"{path} is in a read-only place; name another.")


def destination(path: Path) -> Path:
    """Where links lead. Writing there keeps them as links."""
    return Path(os.path.realpath(path))


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device such as /dev/null, or wherever standard output goes."""
    if path.is_fifo() or path.is_char_device():
        return True
    with suppress(OSError):
        return path.is_symlink() and os.path.samestat(path.stat(), os.fstat(1))
    return False


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a path at which to build a file, which reaches `path` whole or not at all."""
    if not is_stream(path):
        with atomic(destination(path)) as draft:
            named = draft.with_name(path.name)  # Libraries take the format from the suffix.
            yield named
            named.replace(draft)
        return
    with TemporaryDirectory() as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb") as content, path.open("ab") as stream:
            shutil.copyfileobj(content, stream)


def write_output(path: Path, text: str) -> None:
    with writing(path) as draft:
        draft.write_bytes(text.encode())


def signed(text: str, kind: str) -> str:
    """Markdown or LaTeX with a last comment that holds its hash, by which an edit shows."""
    if kind not in _COMMENTS:
        return text
    return text + _COMMENTS[kind].format(hashlib.sha256(text.encode()).hexdigest()[:16])


def is_drawing(path: Path) -> bool:
    return _holds(path, DRAWN)


def is_page(path: Path) -> bool:
    with path.open("rb") as file:
        is_html = file.read(15).lower() == b"<!doctype html>"
    return is_html and _holds(path, "<footer>Made by facefold ")


def is_report(path: Path, scores: str) -> bool:
    """A page, or a comparison in any format. `scores` is the CSV that would be written now."""
    if path.stat().st_size > _LARGEST_TABLE:
        return is_page(path)
    text = path.read_text("utf-8", errors="replace")
    columns, known = (table.partition("\n")[0].split(",") for table in (text, scores))
    if {"experiment", "protocol", "tells", "scored"} <= set(columns) <= set(known):
        return True
    for kind, comment in _COMMENTS.items():
        body = text.rpartition(comment.partition("{}")[0])[0]
        if text == signed(body, kind):
            return True
    return is_page(path) or bool(_UNSIGNED.fullmatch(text))


def _holds(path: Path, mark: str) -> bool:
    if not path.stat().st_size:  # An empty file cannot be mapped.
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(mark.encode()) >= 0
