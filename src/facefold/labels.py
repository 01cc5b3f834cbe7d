"""The names of expressions, and the order in which they are shown."""

from collections.abc import Iterable

_SPELLINGS = {
    "anger": ("angry",),
    "disgust": ("disgusted",),
    "fear": ("fearful", "afraid", "scared"),
    "happiness": ("happy", "joy"),
    "sadness": ("sad",),
    "surprise": ("surprised",),
    "neutral": ("neutrality",),
    "contempt": ("contemptuous",),
    "calm": ("calmness",),
}
LABELS = tuple(_SPELLINGS)
_CANONICAL = {word: label for label, words in _SPELLINGS.items() for word in (label, *words)}


def canonical_label(text: str) -> str:
    """'Angry' gives 'anger'. A class of the user's own keeps its name."""
    name = text.strip()
    return _CANONICAL.get(name.casefold(), name)


def ordered(labels: Iterable[str]) -> list[str]:
    """The distinct labels: the canonical ones in the order of LABELS, then the others sorted."""
    distinct = {str(label) for label in labels}
    return [label for label in LABELS if label in distinct] + sorted(distinct.difference(LABELS))
