"""What the files say about a reading, gathered once for all the checks on it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from facefold.datasets.dataset import Samples, first_few
from facefold.datasets.roles import expressiveness, folder_of, levels, words
from facefold.datasets.tree import Tree, spread
from facefold.labels import LABELS, canonical_label

_ANNOTATIONS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml")
_LABEL_WORDS = {"label", "labels", "annotations"}
_YOLO_BOX = re.compile(r"\d+( (0?\.\d+|[01](\.0+)?)){4}$", re.MULTILINE)


@dataclass
class Evidence:
    tree: Tree
    samples: Samples

    @cached_property
    def classes(self) -> list[str]:
        return sorted(self.samples.rows["label"].unique())

    @cached_property
    def expressiveness(self) -> float:
        return expressiveness(self.classes)

    @property
    def would_be(self) -> str:
        return f"the classes would be {first_few(self.classes)}"

    @cached_property
    def sources(self) -> list[str]:
        return self.samples.rows["source"].tolist()

    @cached_property
    def clips(self) -> list[str]:
        """The samples that are folders of frames."""
        folders = set(map(folder_of, self.tree.media))
        return [source for source in self.sources if source in folders]

    @cached_property
    def folders(self) -> list[str]:
        """The folder in which each sample's files lie."""
        clips = set(self.clips)
        return [source if source in clips else folder_of(source) for source in self.sources]

    @cached_property
    def levels(self) -> list[pd.DataFrame]:
        """For each depth, a sample of each kind that reaches it, and the `folder` it has there.

        Of a sample that is there twice under one label, as in a double download, one counts.
        """
        rows = self.samples.rows.assign(folder=self.folders)
        if "id" in rows:
            rows = rows.drop_duplicates(["id", "label"])
        rows = rows.drop_duplicates([name for name in rows if name not in ("id", "source")])
        named = (rows.assign(folder=rows["folder"].map(level)) for level in levels(rows["folder"]))
        return [level.dropna(subset="folder") for level in named]


def unread_labels(tree: Tree, read: list[str]) -> str | None:
    """A file that seems to label samples, as opposed to a README or a list of the classes."""
    others = sorted(set(tree.files).difference(tree.media, read))
    for file in others:
        if _LABEL_WORDS.intersection(file.lower().split("/")[:-1]):
            return file
    texts = [file for file in others if file.lower().endswith(_ANNOTATIONS)]
    names = {file.rpartition("/")[2] for file in tree.media}
    mentions: Counter[str] = Counter()
    for file in spread([file for file in texts if "readme" not in file.lower()], 32):
        if not (path := tree.root / file).is_file():
            continue
        with path.open(encoding="utf-8", errors="replace") as opened:
            text = opened.read(16_000)
        names_samples = not names.isdisjoint(re.findall(r"[\w.-]+", text))
        if _YOLO_BOX.match(text) or (names_samples and _LABEL_WORDS.intersection(words(file))):
            return file
        mentions.update(word for word in map(canonical_label, words(text)) if word in LABELS)
        if len(mentions) > 1 and mentions.total() > 3 * len(mentions):
            return file
    return None
