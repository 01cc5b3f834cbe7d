"""Two data sets as one manifest, the first for training and the second for testing."""

import pandas as pd

from facefold.datasets.store import Dataset
from facefold.duplicates import find_twins
from facefold.progress import Progress


def join_sets(
    train: Dataset, test: Dataset, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The joint manifest, and the twins between the two sets as its row numbers."""
    offset = len(train.manifest)
    first, second = train.manifest.assign(split="train"), test.manifest.assign(split="test")
    second["group"] += offset
    # Two sets number their files and people independently: both may have a subject 01.
    for column in first.columns.intersection(["id", "subject"]):
        first[column] = "train:" + first[column]
    # A recording that both sets cut parts from keeps one name, so that overlaps show.
    names = dict(zip(test.sources["sha256"], test.sources["file"], strict=True))
    shared = train.sources.set_index("file")["sha256"].map(names)
    first["source"] = first["source"].map(shared).fillna("train:" + first["source"]).astype(str)
    unreadable = first["status"].str.startswith("unreadable")
    first.loc[unreadable, "digest"] = first["id"]
    twins = pd.DataFrame(find_twins(train.faces, test.faces, progress=progress)._asdict())
    twins["second"] += offset
    return pd.concat([first, second], ignore_index=True), twins
