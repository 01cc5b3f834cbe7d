"""Labels and subjects: one spelling for each, and no value that stands for a gap."""

import re
from collections.abc import Callable
from unicodedata import normalize

import pandas as pd

from facefold.datasets.dataset import listed
from facefold.errors import UserError
from facefold.labels import canonical_label, resembled_label

# What spreadsheets, pandas, R and databases write for a missing value. Nan and NA are also names.
_GAP = re.compile(
    r"-?(nan|NaN|inf)|NaT|(?i:#(n/a( n/a)?|na|nv|[a-z/0]+[!?])|err:\d+|-?1\.#(ind|qnan)"
    r"|n/a|n\.a\.?|<na>|null|\\n|[-\u2013\u2014?.]+)"
)
_GAPS = {
    "label": ("na", "nan", "tbd", "todo"),
    "subject": ("none", "unknown", "undefined", "missing"),
}
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_WHOLE = re.compile(r"([-+]?\d+)(?:[.,]0+)?")
_FEW_CLASSES, _MOST_CLASSES = 12, 50


def check_names(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Merge the spellings of each label and subject. The index says where each row stands."""
    rows, notes = rows.copy(), []
    for name, key in (("label", label_key), ("subject", subject_key)):
        if name not in rows:
            continue
        for where, text in rows[name].drop_duplicates().items():
            _refuse_gap(name, text, where)
        if name == "label":  # 'Happy' and 'joy' are one class by design, which needs no note.
            rows[name] = rows[name].map(
                {text: canonical_label(text) for text in rows[name].unique()}
            )
        names, merged = one_spelling(rows[name], key)
        plain = plain_label if name == "label" else _plain
        rows[name] = names.map({text: plain(text) for text in names.unique()})
        notes += listed(f"Spellings of a {name} that were merged", merged)
    _refuse_stray_none(rows["label"])
    _refuse_misspelt(rows["label"])
    _refuse_continuous(rows["label"])
    return rows, notes


def is_gap(text: str) -> bool:
    return not text or bool(_GAP.fullmatch(text))


def code_of(text: str) -> str | None:
    """'3', '03' and '3.0' give '3'. Any other text is no code."""
    match = _WHOLE.fullmatch(text)
    return str(int(match[1])) if match else None


def plain_label(text: str) -> str:
    return canonical_label(_plain(text.strip("'\"") or text))


def plain_folds(column: pd.Series) -> pd.Series:
    """One spelling for each fold, and "" for none."""
    names = {text: "" if is_gap(text) else _plain(text) for text in column.unique()}
    return one_spelling(column.map(names), subject_key)[0]


def label_key(text: str) -> str:
    """The same for all spellings of a label."""
    name = normalize("NFKC", plain_label(text)).casefold()
    return code_of(name) or re.sub(r"(?<=\w)[ _-](?=\w)", " ", name)


def subject_key(text: str) -> str:
    """The same for 7, 007, #7 and 7.0, for P7, p07 and P_7, and for Zoe with or without accent."""
    name = normalize("NFKD", _visible(text)).casefold().strip("'\"#")
    name = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", name)
    parts = re.findall(r"\d+|[^\d\s_.-]+", code_of(name) or name)
    return " ".join(part.lstrip("0") or "0" for part in parts)


def one_spelling(column: pd.Series, key: Callable[[str], str]) -> tuple[pd.Series, list[str]]:
    """Of the names that have one key, the commonest stands for all."""
    counts = column.value_counts().to_dict()
    chosen: dict[str, str] = {}
    spelling = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        spelling[name] = chosen.setdefault(key(name), name)
    merged = sorted(f"{name!r} as {new!r}" for name, new in spelling.items() if name != new)
    return column.map(spelling), merged


def _visible(text: str) -> str:
    """With plain, single spaces, and accents in one form."""
    return " ".join(normalize("NFC", text).translate(_INVISIBLE).split())


def _plain(text: str) -> str:
    """Also without the '.0' that pandas gives a whole number."""
    name = _visible(text)
    match = _WHOLE.fullmatch(name)
    return match[1] if match else name


def _refuse_gap(column: str, text: str, where: object) -> None:
    if re.search(r"[\x00-\x1f]", text):
        raise UserError(
            f"{where} has the {column} {text!r}; remove the line break or control character."
        )
    if column == "label" and re.fullmatch(r"\[.*[, ].*\]", text):
        raise UserError(f"{where} has several labels, {text[:80]}; give each sample one.")
    if is_gap(_visible(text)) or _visible(text).lower() in _GAPS[column]:
        raise UserError(
            f"{where} has the {column} '{text}', which stands for a missing value; "
            f"give the sample its {column}, or remove it."
        )


def _refuse_stray_none(labels: pd.Series) -> None:
    """These are classes of some sets, and also what programs write for a missing value."""
    counts = labels.value_counts()
    for name in counts.index.intersection(["None", "undefined", "missing"]):
        if 2 * counts[name] < counts.drop(name).min():
            raise UserError(
                f"{(labels == name).idxmax()} has the label '{name}', which may stand for a "
                "missing value; give the sample its label, or give this class another name."
            )


def _refuse_misspelt(labels: pd.Series) -> None:
    """A slip of the keys must not split one class in two."""
    distinct = labels.drop_duplicates()
    present = set(distinct)
    for where, name in distinct.items():
        if (meant := resembled_label(name)) in present:
            raise UserError(
                f"{where} has the label '{name}', where others have '{meant}'; correct it, "
                "or give this class a name that is less alike."
            )


def _refuse_continuous(labels: pd.Series) -> None:
    """Fractions are measurements. So are whole numbers that are too many to be codes."""
    distinct = labels.drop_duplicates().astype(str)  # In pandas 2, an empty column is not text.
    numbers = pd.to_numeric(distinct.str.replace(",", ".").str.rstrip("% "), errors="coerce")
    numbers = numbers.dropna()
    if 2 * len(numbers) <= len(distinct):
        return
    fractions = numbers[numbers % 1 != 0]
    unlike_codes = numbers.min() < -1 or len(numbers) > min(_MOST_CLASSES, len(labels) / 2)
    if len(fractions) or (len(numbers) > _FEW_CLASSES and unlike_codes):
        shown = fractions if len(fractions) else numbers
        raise UserError(
            f"{shown.index[0]} has the label {shown.iloc[0]:g}, one of {len(numbers):,} different "
            "numbers; continuous targets such as valence are not supported, so give each sample "
            "the name of a class."
        )
