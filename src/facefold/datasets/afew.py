"""AFEW (Dhall et al. 2012): film clips in class folders, named by their start time in the film."""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from facefold.datasets.dataset import Samples, listed
from facefold.datasets.tree import Tree, ending, mostly, parse_names
from facefold.labels import canonical_label
from facefold.media.frames import damaged

_NAME = ending(r"(?P<label>Angry|Disgust|Fear|Happy|Neutral|Sad|Surprise)/(?P<time>\d{9})")
_TEST = ending(r"\d{9}")  # The test clips have no class folder.
_XML = {"train": "Train_6.xml", "validation": "Val_6.xml"}


def recognise(tree: Tree) -> bool:
    return mostly(tree.videos, _TEST) and any(map(_NAME.fullmatch, tree.videos))


def read(tree: Tree) -> Samples:
    rows = parse_names(tree.videos, _NAME)
    times = rows.pop("time")
    rows["label"] = rows["label"].map(canonical_label)
    splits = [_split(source) for source in rows["source"]]
    notes = listed("Splits are unknown: clips outside Train and Val", _lacking(rows, splits))
    if all(splits):
        rows["split"] = splits
    tables = {split: found[0] for split, name in _XML.items() if (found := tree.named(name))}
    actors = {split: _actors(tree.root / name) for split, name in tables.items()}
    if len(actors) == 1 and not any(splits):  # One split's folder, given by itself.
        actors[""] = actors.popitem()[1]
    # One start time occurs in both splits, so each split has its own list.
    subjects = [
        actors.get(split, {}).get(time, "") for split, time in zip(splits, times, strict=True)
    ]
    if all(subjects):
        rows["subject"] = subjects
    what = "Subjects are unknown: clips without one actor in Train_6.xml or Val_6.xml"
    return Samples(rows, list(tables.values()), notes + listed(what, _lacking(rows, subjects)))


def _lacking(rows: pd.DataFrame, values: list[str]) -> list[str]:
    return [source for source, value in zip(rows["source"], values, strict=True) if not value]


def _split(source: str) -> str:
    """Users name the folders Train, TRAIN, train_afew and so on; the innermost counts."""
    words = re.findall("train|val|test", "/".join(source.lower().split("/")[:-2]))
    return {"train": "train", "val": "validation", "test": "test"}[words[-1]] if words else ""


def _actors(path: Path) -> dict[str, str]:
    """The actor for each start time that has just one."""
    try:
        sequences = ElementTree.parse(path).iter("Sequence")
    except ElementTree.ParseError as error:
        raise damaged(path, error) from error
    names = defaultdict(set)
    for sequence in sequences:
        time = re.sub(r"\D", "", sequence.findtext(".//StartTime", ""))
        for person in sequence.iter("Person"):
            # Some entries have the name and the age swapped.
            for field in ("NameOfActor", "AgeOfActor"):
                text = " ".join((person.get(field) or person.findtext(field, "")).split())
                if any(map(str.isalpha, text)):
                    names[time].add(text.title())
                    break
    return {time: found.pop() for time, found in names.items() if len(found) == 1}
