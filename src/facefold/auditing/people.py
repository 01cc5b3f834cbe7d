"""The audit's findings on who is who: groups of look-alikes, and people who appear twice."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from facefold.datasets.identities import Clusters, people_in_both, people_of
from facefold.datasets.store import THUMBNAIL, Dataset
from facefold.identity.people import FEWEST, Pair, look_alike_subjects
from facefold.progress import Progress
from facefold.protocols.registry import infers_people

SHOWN_A_GROUP, SHOWN_PAIRS = 10, 24


def wants_clusters(data: Dataset) -> bool:
    """Where `cluster-kfold` runs by default, or a model was named that has no subjects to check."""
    named = data.info["preparation"].get("identity_model") and "subject" not in data.manifest
    return infers_people(data.manifest) or bool(named)


def describe_clusters(data: Dataset, found: Clusters) -> tuple[list[dict[str, int]], np.ndarray]:
    """Each group's size, and a random few of its faces: uint8 (groups, 10, 64, 64, 3)."""
    manifest = data.manifest.assign(number=found.numbers)
    usable = manifest[manifest["status"] == "ok"].sample(frac=1, random_state=0)
    sizes = manifest["number"].value_counts()
    faces = np.zeros((len(sizes), SHOWN_A_GROUP, THUMBNAIL, THUMBNAIL, 3), np.uint8)
    groups = []
    for row, (number, own) in zip(faces, usable.groupby("number"), strict=True):
        shown = data.thumbnails(own.index[:SHOWN_A_GROUP])
        row[: len(shown)] = shown
        groups.append({"group": int(number), "samples": int(sizes[number]), "shown": len(shown)})
    return groups, faces


def subjects_twice(data: Dataset, progress: Progress) -> list[Pair] | None:
    """None where too few subjects have enough samples to tell, or the faces are drawn."""
    manifest = data.manifest
    if data.info["synthetic"]:
        return None
    if "subject" not in manifest or (manifest["subject"].value_counts() >= FEWEST).sum() < 2:
        return None
    return look_alike_subjects(people_of(data, progress))


def shared_faces(train: Dataset, test: Dataset, progress: Progress) -> tuple[dict, list[Pair]]:
    """Whether two sets seem to share people, and who, as far as the test set names them."""
    pairs = people_in_both(train, test, progress)
    named = name_pairs(train.manifest, test.manifest, pairs or [])
    subjects = [pair for pair in named if pair["second"] is not None]
    return {"seem_shared": pairs is not None, "subjects": subjects}, pairs or []


def name_pairs(
    first: pd.DataFrame, second: pd.DataFrame, pairs: Sequence[Pair]
) -> list[dict[str, Any]]:
    """By their subjects, or None in a set without those."""

    def subject(manifest: pd.DataFrame, row: int) -> str | None:
        name = manifest["subject"].iloc[row] if "subject" in manifest else None
        return None if pd.isna(name) else name

    return [
        {
            "first": subject(first, pair.first),
            "second": subject(second, pair.second),
            "likeness": round(pair.likeness, 2),
        }
        for pair in pairs
    ]


def as_suspects(pairs: Sequence[Pair], offset: int = 0) -> pd.DataFrame:
    """In the form of the pairs of copies. `offset` is where the second set starts."""
    table = pd.DataFrame(pairs[:SHOWN_PAIRS], columns=["first", "second", "similarity"])
    table = table.astype({"first": int, "second": int, "similarity": float})
    return table.assign(second=table["second"] + offset, mirrored=False, exact=False, kind="person")
