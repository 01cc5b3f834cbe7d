"""Whether a video file ends where it should. FFmpeg plays what it reaches, and says nothing.

Each check here has a test that shows what PyAV alone lets pass.
"""

import mmap
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

_LONGEST_OGG_PAGE = 65_307
# How a file begins, in the formats of which FFmpeg reads only the first where several are joined.
_BEGINNINGS = {
    "mov": rb"ftyp(iso|mp4|qt  |3gp|M4V|avc1)",
    "matroska": rb"(?s)\x1a\x45\xdf\xa3.{1,64}(matroska|webm)",  # Here it reads two.
    "flv": rb"FLV\x01.\0\0\0\x09",
    "asf": re.escape(bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")),
    "ogg": rb"OggS\0\x02\0{8}",
}


def is_cut_short(path: Path, container: str) -> bool:
    """`container` is FFmpeg's name of the format. A file that records no end counts as whole."""
    if container not in _CHECKS:
        return False
    with path.open("rb") as file:
        return _CHECKS[container](file, path.stat().st_size)


def hides_a_recording(path: Path, container: str, first: int, last: int) -> bool:
    """Whether another file begins in this one, whose packets lie from byte `first` to `last`."""
    if container not in _BEGINNINGS:
        return False
    start = first if container == "ogg" else last  # There FFmpeg reads on, but fails to decode.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return re.compile(_BEGINNINGS[container]).search(content, start) is not None


def _avi(file: BinaryIO, size: int) -> bool:
    """One RIFF chunk a gigabyte. A writer that could not seek leaves the length open."""
    end = 0
    while file.read(4) == b"RIFF" and (length := _little(file.read(4))) != 0xFFFFFFFF:
        end = file.seek(length, 1)
    return end > size + 8  # Some writers count the chunk's own header.


def _asf(file: BinaryIO, size: int) -> bool:
    """A header object and a data object, each an id of 16 bytes and then its length."""
    header = _little(file.read(24)[16:])
    file.seek(min(header, size))
    return header + _little(file.read(24)[16:]) > size


def _matroska(file: BinaryIO, size: int) -> bool:
    """A header element and a segment, each an id of 4 bytes and a length of variable width."""
    end = 0
    for _ in range(2):
        first = _little(file.read(5)[4:])
        width = 9 - first.bit_length()
        unknown = 2 ** (7 * width) - 1  # As browsers record.
        length = int.from_bytes(bytes([first]) + file.read(width - 1)) & unknown
        if length == unknown:
            return False
        end = file.tell() + length
        file.seek(min(end, size))
    return end > size


def _ogg(file: BinaryIO, size: int) -> bool:
    """The last page is marked so, and lists the lengths of its parts."""
    file.seek(max(0, size - _LONGEST_OGG_PAGE))
    page = b"OggS" + file.read().rpartition(b"OggS")[2]
    if len(page) < 27 or not page[5] & 4:
        return True
    return 27 + page[26] + sum(page[27 : 27 + page[26]]) > len(page)


def _transport_stream(file: BinaryIO, size: int) -> bool:
    """Packets of one length: 188 bytes, or 192 with a camcorder's time code before each."""
    head = file.read(8 * 192)
    lengths = [n for n in (188, 192) if set(head[n - 188 :: n]) == {0x47}]
    return any(size % length for length in lengths)


def _little(data: bytes) -> int:
    return int.from_bytes(data, "little")


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "avi": _avi,
    "asf": _asf,
    "matroska": _matroska,
    "ogg": _ogg,
    "mpegts": _transport_stream,
}
