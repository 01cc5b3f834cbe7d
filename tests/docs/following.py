"""Following pages word for word in a shell, with whichever facefold is on the PATH.

It needs only the standard library, so it can also try a new install from an empty folder:

    PYTHONPATH=REPOSITORY/tests python -m docs.following tutorial.md
"""

import re
import subprocess
import sys
from pathlib import Path

from docs.pages import ROOT, blocks

SCORE = re.compile(r"\d+\.\d+")
PROGRESS = re.compile(r".+: [\d,]+ of [\d,]+")  # Printed only where a step is slow.
TOLERANCE = 1.0  # In points: another processor may round one prediction the other way.


def follow(page: str, folder: Path) -> Path:
    """Run the page's commands, check the output that it shows, and return where it ends up."""
    printed = ""
    for block in blocks(ROOT / "docs" / page):
        if block.file:
            (folder / block.file).write_text(block.code, encoding="utf-8")
        elif block.language == "sh" and block.runs:
            printed, folder = _run(block.code, folder)
        elif block.language == "output":
            assert shows(block.code, printed), f"{block.where} should show:\n{printed}"
    return folder


def _run(code: str, folder: Path) -> tuple[str, Path]:
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", f"{code}pwd"],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(f"$ {code}{done.stdout}", flush=True)
    assert done.returncode == 0, f"{code}{done.stdout}"
    *lines, last = done.stdout.splitlines(keepends=True)
    return "".join(lines), Path(last.rstrip("\n"))


def shows(excerpt: str, printed: str) -> bool:
    """A line of three dots stands for any lines."""
    pattern = ""
    for line in excerpt.splitlines():
        if line == "...":
            pattern += r"(?:.*\n)*?"
        else:
            parts = SCORE.split(" ".join(line.split()))
            pattern += f"({SCORE.pattern})".join(map(re.escape, parts)) + r"\n"
    lines = [line for line in printed.splitlines() if not PROGRESS.fullmatch(line)]
    plain = "".join(" ".join(line.split()) + "\n" for line in lines)
    match = re.fullmatch(pattern, plain)
    if not match:
        return False
    pairs = zip(SCORE.findall(excerpt), match.groups(), strict=True)
    return all(abs(float(shown) - float(found)) <= TOLERANCE for shown, found in pairs)


if __name__ == "__main__":
    here = Path.cwd()
    for name in sys.argv[1:]:
        here = follow(name, here)
