"""How figures and settings are spelt, the same in every view."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from facefold.analysis import leaks
from facefold.analysis.statistics import LEVEL, Difference, Estimate
from facefold.records.record import NO_PREDICTION, Record

CONFIDENCE = f"{LEVEL:.0%} interval"
SYNTHETIC = "Synthetic faces: this shows the machinery and ranks nothing."
MARKS = {
    "invalid": "copies of one image are in training and test. Never ranked.",
    "validation": "scored on validation samples, not on test samples. Never ranked.",
    "made elsewhere": "facefold scored these predictions, but did not train the model.",
}
NEW = (leaks.NEW_FACES, leaks.NEW_SET, leaks.INFERRED)


def tone(tells: str) -> str:
    """The colour that a score takes."""
    if tells in NEW:
        return "new"
    return {leaks.KNOWN_FACES: "known", leaks.INVALID: "invalid"}.get(tells, "unknown")


def marks(record: Record) -> list[str]:
    """The keys of `MARKS` that must stand beside a record's score."""
    applies = {
        "invalid": record.run["tells"] == leaks.INVALID,
        "validation": record.run["scored"] == "validation",
        "made elsewhere": record.run["made"] == "elsewhere",
    }
    return [mark for mark in MARKS if applies[mark]]


def percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def span(interval: Mapping[str, Any]) -> str:
    return f"{100 * interval['low']:.1f} to {100 * interval['high']:.1f}"


def units(over: str) -> str:
    """What an interval was drawn over, from its stored name."""
    return {"people": "subjects", "groups": "groups of look-alikes"}.get(over, over)


def estimate(score: Mapping[str, Any]) -> str:
    """A score's `accuracy` with its `interval`."""
    return f"{percent(score['accuracy'])} ({span(score['interval'])})"


def scored(score: Estimate) -> str:
    return f"{percent(score.value)} ({span(score._asdict())})"


def points(difference: Difference) -> str:
    mean, low, high = (100 * value for value in difference[:3])
    return f"{mean:+z.1f} points ({low:+z.1f} to {high:+z.1f})"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def unreadable(missing: Mapping[str, str]) -> int:
    """How many of the samples that are `missing` could not be read. The rest have no face."""
    return sum(status.startswith("unreadable") for status in missing.values())


def unanswered(missing: Mapping[str, str]) -> str:
    broken = unreadable(missing)
    left_out = list(missing.values()).count(NO_PREDICTION)
    causes = {
        "without a face": len(missing) - broken - left_out,
        "that cannot be read": broken,
        "without a prediction": left_out,
    }
    parts = [f"{count(number, 'sample')} {cause}" for cause, number in causes.items() if number]
    return f"{' and '.join(parts)}, counted as wrong" if parts else ""


def listing(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves UAR and F1 as they are."""
    return text[:1].upper() + text[1:]


def slug(*parts: str) -> str:
    """A name for a file or a LaTeX label."""
    return re.sub(r"[\W_]+", "-", " ".join(parts).lower()).strip("-")


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey and that XML forbids."""
    return "".join(c if c.isprintable() else " " for c in text)


def markdown(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text))
