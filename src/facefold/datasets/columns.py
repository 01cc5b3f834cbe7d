"""The columns that users supply by table or pattern, checked and put in the manifest's terms."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from facefold.datasets.matching import PATH
from facefold.datasets.names import check_names, plain_folds
from facefold.errors import UserError, suggest
from facefold.labels import canonical_label

LABEL = ("label", "emotion", "expression", "class")
SUBJECT = tuple(
    word + ending
    for word in ("subject", "person", "participant", "actor", "subj")
    for ending in ("", "_id", " id", "id")
)
_ALIASES = {"source": PATH, "label": LABEL, "subject": SUBJECT, "split": ("split", "usage")}
RESERVED = ("id", "source", "group", "digest", "status", "aligned")
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev", "publictest"), "validation"),
    **dict.fromkeys(("test", "testing", "privatetest"), "test"),
}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)", re.IGNORECASE)


def named_columns(rows: pd.DataFrame, table: str, notes: list[str]) -> pd.DataFrame:
    """The columns under the manifest's names."""
    names = {name: f"table_{name}" for name in RESERVED if name in rows}
    for meaning, aliases in _ALIASES.items():
        if found := next((alias for alias in aliases if alias in rows), None):
            names[found] = meaning
    if "split" not in names.values() and (found := _column_of_splits(rows)):
        names[found] = "split"
    for meaning in sorted({"subject", "split"}.difference(names.values())):
        if near := get_close_matches(meaning, rows.columns, n=1, cutoff=0.8):
            raise UserError(
                f"{table} has a column '{near[0]}' but none named '{meaning}'; rename it to that, "
                "or to something unlike it."
            )
    for old, new in names.items():
        if old not in (new, "path"):
            notes.append(f"The column '{old}' of {Path(table).name} was read as '{new}'.")
    return rows.rename(columns=names)


def _column_of_splits(rows: pd.DataFrame) -> str | None:
    """These names mean other things too, so the values must bear it out."""
    names = rows.columns.intersection(["set", "subset", "partition", "phase", "data_split"])
    return next((name for name in names if rows[name].str.lower().isin(SPLITS).all()), None)


def tidy(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Check and convert text columns. The index says where each row stands, for messages."""
    rows, notes = rows.copy(), []
    for name in rows.columns.intersection(["label", "subject", "split"]):
        empty = rows[name] == ""
        if empty.all() and name != "label":
            del rows[name]
            notes.append(f"The column '{name}' is empty and was ignored.")
        elif empty.any():
            raise UserError(f"{empty.idxmax()} has no {name}; give every row one.")
    rows, merged = check_names(rows)
    notes += merged
    if "fold" in rows:
        rows["fold"] = plain_folds(rows["fold"])
    if "split" in rows:
        rows["split"] = _each(rows["split"], _split)
    for name in rows.columns.intersection(["start", "end"]):
        _refuse_thousands(rows[name])
        rows[name] = _each(rows[name], _seconds).astype(float)
    if "end" in rows and (backward := rows["end"] <= rows.get("start", 0)).any():
        raise UserError(f"{backward.idxmax()} does not end after its start; correct the times.")
    for name in rows.columns[rows.columns.str.startswith("votes.")]:
        votes, spelt = _each(rows.pop(name), _votes), f"votes.{canonical_label(name[6:])}"
        if spelt in rows:
            raise UserError(f"{rows.index[0]} has both '{name}' and '{spelt}'; keep one column.")
        rows[spelt] = votes
    return rows, notes


def _each(column: pd.Series, convert: Callable[[str], object]) -> pd.Series:
    """Convert each distinct value. A ValueError carries the cure."""
    values = {}
    for where, text in column.drop_duplicates().items():
        try:
            values[text] = convert(text)
        except ValueError as error:
            raise UserError(f"{where} has the {column.name} {text!r}; {error}") from None
    return column.map(values)


def _split(text: str) -> str:
    if text.lower() not in SPLITS:
        raise ValueError(suggest(text.lower(), set(SPLITS.values())))
    return SPLITS[text.lower()]


def _votes(text: str) -> int:
    if not (match := re.fullmatch(r"(\d*)(?:[.,]0)?", text)):  # pandas writes 3 as 3.0.
        raise ValueError("give a whole number of votes.")
    return int(match[1] or 0)


def _seconds(text: str) -> float:
    if not text:
        return float("nan")
    if not (match := _TIME.fullmatch(text.replace(",", "."))):
        raise ValueError("give seconds, such as 83.5, or a time such as 1:23.5.")
    hours, minutes, seconds = map(float, match.groups("0"))
    return round(3600 * hours + 60 * minutes + seconds, 6)


def _refuse_thousands(column: pd.Series) -> None:
    """Commas mark decimals only if no value has a point and some value cannot be thousands."""
    commas = column[column.str.contains(",")]
    points = column.str.contains(".", regex=False).any()
    if len(commas) and (points or commas.str.fullmatch(r"[1-9]\d{0,2},\d{3}").all()):
        raise UserError(
            f"{commas.index[0]} has the {column.name} '{commas.iloc[0]}', where the comma may mark "
            "decimals or thousands; write seconds with a decimal point."
        )
