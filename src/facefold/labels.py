"""The names of expressions, and the order in which they are shown."""

from collections.abc import Iterable
from difflib import get_close_matches
from unicodedata import normalize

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
    name = normalize("NFC", text.strip())
    return _CANONICAL.get(normalize("NFKC", name).casefold().rstrip("."), name)


def resembled_label(name: str) -> str | None:
    """'suprise' gives 'surprise'. 'unhappy' and 'happy2' are classes in their own right."""
    if name in LABELS or not name.isalpha():
        return None
    words = [word for word in _CANONICAL if word[0] == name[0].lower()]
    near = get_close_matches(name.casefold(), words, n=1, cutoff=0.85)
    return _CANONICAL[near[0]] if near else None


def ordered(labels: Iterable[str]) -> list[str]:
    """The distinct labels: the canonical ones in the order of LABELS, then the others sorted."""
    distinct = {str(label) for label in labels}
    return [label for label in LABELS if label in distinct] + sorted(distinct.difference(LABELS))
