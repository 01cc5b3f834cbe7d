"""How figures and settings are spelt, the same in every view."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from facefold.analysis.statistics import LEVEL, Difference

CONFIDENCE = f"{LEVEL:.0%} interval"
SYNTHETIC = "Synthetic faces: this shows the machinery and ranks nothing."


def percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def span(interval: Mapping[str, Any]) -> str:
    return f"{100 * interval['low']:.1f} to {100 * interval['high']:.1f}"


def estimate(score: Mapping[str, Any]) -> str:
    """A score's `accuracy` with its `interval`."""
    return f"{percent(score['accuracy'])} ({span(score['interval'])})"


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
    causes = {"without a face": len(missing) - broken, "that cannot be read": broken}
    parts = [f"{count(number, 'sample')} {cause}" for cause, number in causes.items() if number]
    return f"{' and '.join(parts)}, counted as wrong" if parts else ""


def listing(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def setting(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    leaves: dict[str, Any] = {}
    for key, value in settings.items():
        name = prefix + key
        leaves |= flat(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return leaves


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey and that XML forbids."""
    return "".join(c if c.isprintable() else " " for c in text)


def markdown(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text))
