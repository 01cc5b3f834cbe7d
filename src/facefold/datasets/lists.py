"""Lists without a header, a sample a line: `path label`, as DFEW, MAFW and FERV39k have them."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from facefold.datasets.tables import read_lines
from facefold.errors import UserError
from facefold.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES

LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list")
FRAMES = "listed frames"  # The middle column of `path 96 label`.
_EXTENSION = "|".join(map(re.escape, IMAGE_SUFFIXES + VIDEO_SUFFIXES))
_GAP = r"(?:\s*[,;\t|]\s*|\s+)"
_LABEL = r"(?P<label>[^\s,;|\"\d][^\t,;|\"\d/\\]*|[^\s,;|\"/\\]+)"
# Only its extension tells where a path with spaces ends.
_PATH = rf"(?P<path>[^\t;|\"]+?(?:{_EXTENSION})|[^\s,;|\"]+)"
_LINE = re.compile(
    rf"\"?{_PATH}\"?{_GAP}(?:(?P<frames>\d+){_GAP})?\"?{_LABEL}\"?[,;\s]*", re.IGNORECASE
)
_LONGEST = 1000  # Characters in a line.


def first_paths(path: Path, count: int = 20) -> list[str]:
    """The paths in the first lines of a file, if the first and most others are a list's."""
    if path.suffix.lower() not in LIST_SUFFIXES or not path.is_file():
        return []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [file.readline(_LONGEST).strip() for _ in range(count)]
    matches = _matches(line for line in lines if line.strip(",;") and line[0] != "#")
    paths = [match["path"] for match in matches if match]
    return paths if 2 * len(paths) > len(matches) and matches[0] else []


def read_list(path: Path) -> pd.DataFrame:
    """`path`, `label` and perhaps FRAMES, indexed by line number."""
    lines = read_lines(path)
    lines = lines[lines.str.strip(",;") != ""]
    rows = {}
    for number, match in zip(lines.index, _matches(lines), strict=True):
        if not match:
            raise UserError(
                f"{path}, row {number} is not a path and a label; correct it, or for more columns "
                "save a CSV file with a header such as path,label,subject."
            )
        rows[number] = match["path"], match["label"].strip(), match["frames"] or ""
    table = pd.DataFrame(list(rows.values()), list(rows), ["path", "label", FRAMES], dtype=str)
    return table if (table[FRAMES] != "").any() else table.drop(columns=FRAMES)


def _matches(lines: Iterable[str]) -> list[re.Match[str] | None]:
    return [_LINE.fullmatch(line) if len(line) < _LONGEST else None for line in lines]
