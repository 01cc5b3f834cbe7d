"""The manual's pages, and the examples in them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Their commands gave the figures, on real data and over hours.
MEASUREMENTS = {"results.md", "performance.md", "papers.md", "validation.md"}

# Each of these sequences is followed in a shell, from an empty folder.
TUTORIALS = [("tutorial.md", "workflow.md"), ("tutorial-audit.md",)]

FENCE = re.compile(
    r"^(?P<skipped><!-- not run: .+ -->\n)?"
    r'```(?P<language>\w*)(?: title="(?P<file>.+)")?\n(?P<code>(?s:.*?))^```$',
    re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    where: str
    language: str
    code: str
    file: str | None  # The name that the reader is told to save it under.
    runs: bool


def blocks(page: Path) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    found = []
    for match in FENCE.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        runs = not match["skipped"] and page.name not in MEASUREMENTS
        where = f"{page.name}:{line}"
        found.append(Block(where, match["language"], match["code"], match["file"], runs))
    return found


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def commands(code: str) -> list[list[str]]:
    """The words of each command in some lines of shell, without the variables set before it."""
    found = []
    for line in code.replace("\\\n", " ").splitlines():
        words: list[str] = []
        for word in [*shlex.split(line, comments=True), "&&"]:
            if word in ("&&", "||", "|", "&"):
                found.append(words)
                words = []
            elif words or not re.match(r"[A-Z_]+=", word):
                words.append(word)
    return [words for words in found if words]
