"""The samples of an experiment: those of one data set, or of several under one manifest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from facefold.datasets.identities import clusters, people_in_both
from facefold.datasets.store import THUMBNAIL, Dataset
from facefold.datasets.tensors import Tensors
from facefold.duplicates.groups import with_twins
from facefold.errors import UserError, suggest
from facefold.progress import Progress
from facefold.protocols.protocol import CLUSTER, OWN_SUBJECT, SAME_FACES
from facefold.settings.recipe import Extraction


@dataclass(frozen=True)
class Selection:
    """Row i of `manifest` is row `places[i]` of the sets, laid end to end."""

    sets: list[Dataset]
    has_test_set: bool  # The last set is only tested on.
    manifest: pd.DataFrame
    twins: pd.DataFrame  # As rows of `manifest`.
    places: np.ndarray
    sitters: bool = False  # Its clusters seem to be people who sat for a study.

    @property
    def shape(self) -> tuple[int, ...]:
        """The (T, S, S, C) that every training set can give, so that none stands out by it."""
        trained = self.sets[:-1] if self.has_test_set else self.sets
        return tuple(map(min, zip(*(data.faces.shape[1:] for data in trained), strict=True)))

    def with_clusters(self, progress: Progress) -> "Selection":
        numbers, sitters = clusters(self.sets, progress)
        manifest = self.manifest.assign(**{CLUSTER: np.array(numbers)[self.places]})
        return replace(self, manifest=manifest, sitters=sitters)

    def tensors(self, extraction: Extraction, progress: Progress) -> list[Tensors]:
        return [data.tensors(extraction, self.shape, progress) for data in self.sets]

    def by_set(self, rows: np.ndarray) -> Iterator[tuple[Dataset, pd.DataFrame]]:
        """Each data set that has any of `rows`, with those rows of the manifest."""
        ends = np.cumsum(list(map(len, self.sets)))
        owners = np.searchsorted(ends, self.places[rows], "right")
        for owner in np.unique(owners):
            yield self.sets[owner], self.manifest.iloc[rows[owners == owner]]

    def thumbnails(self, rows: np.ndarray) -> np.ndarray:
        starts = np.cumsum([0, *map(len, self.sets)])
        owners = np.searchsorted(starts, self.places[rows], "right") - 1
        small = [
            self.sets[owner].thumbnails([place - starts[owner]])
            for owner, place in zip(owners, self.places[rows], strict=True)
        ]
        return np.array(small, np.uint8).reshape(-1, THUMBNAIL, THUMBNAIL, 3)


def select(
    train: Sequence[Dataset], test: Dataset | None, classes: list[str] | None, progress: Progress
) -> Selection:
    """The samples of `classes`; by default, of those that every set has."""
    sets = [*train, test] if test else list(train)
    if len(sets) == 1:
        manifest, twins = sets[0].stored_manifest(), sets[0].twins(progress)
    else:
        manifest, between = join_sets(train, test, progress)
        manifest[SAME_FACES] = _same_faces(sets, progress)
        starts = np.cumsum([0, *map(len, sets)])
        within = [
            _moved(data.twins(progress), starts[n], starts[n]) for n, data in enumerate(train)
        ]
        twins = pd.concat([*within, between], ignore_index=True)
    labels = set.intersection(*(set(data.manifest["label"]) for data in sets))
    for name in classes or ():
        if name not in labels:
            raise UserError(f"classes: the data has no '{name}'; {suggest(name, labels)}")
    if len(labels) < 2:
        names = " and ".join(data.name for data in sets)
        where = f"{names} share" if len(sets) > 1 else f"{names} has"
        raise UserError(f"{where} fewer than two classes ({', '.join(labels) or 'none'}).")
    manifest = with_twins(manifest, twins)
    kept = manifest["label"].isin(classes or labels).to_numpy()
    twins = _renumber(twins, manifest, kept)
    manifest = manifest[kept].reset_index(drop=True)
    return Selection(sets, test is not None, manifest, twins, np.flatnonzero(kept))


def join_sets(
    train: Sequence[Dataset], test: Dataset | None, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The joint manifest, and the twins between its sets as its row numbers.

    With a `test` set, `split` says which rows are its own. Those keep their ids.
    """
    sets = [*train, test] if test else list(train)
    starts = np.cumsum([0, *map(len, sets)])
    prefixes = ["train:"] if len(train) == 1 else [f"{data.name}:" for data in train]
    # A recording that two sets cut parts from keeps one name, so that overlaps show.
    recordings: dict[str, str] = {}
    for data, prefix in zip(sets, [*prefixes, ""], strict=False):
        recordings |= dict(zip(data.sources["sha256"], prefix + data.sources["file"], strict=True))
    parts = []
    for data, prefix, start in zip(sets, [*prefixes, ""], starts[:-1], strict=False):
        part = data.stored_manifest().rename(columns={"dataset": "table_dataset"})
        part = part.assign(dataset=data.name, group=part["group"] + start)
        if test:
            part["split"] = "train" if prefix else "test"
        # Sets number their files and subjects independently: each may have a subject 01.
        part["id"] = prefix + part["id"]
        if "subject" in part:
            part[OWN_SUBJECT], part["subject"] = part["subject"], prefix + part["subject"]
        if prefix:
            names = data.sources.set_index("file")["sha256"].map(recordings)
            part["source"] = part["source"].map(names).fillna(prefix + part["source"]).astype(str)
            part.loc[part["status"].str.startswith("unreadable"), "digest"] = part["id"]
        parts.append(part)
    manifest = pd.concat(parts, ignore_index=True)
    for column in manifest.columns.intersection(["split", "fold"]):
        if manifest[column].isna().any():  # Only some of the sets have one.
            del manifest[column]
    twins = [
        _moved(sets[first].twins_with(sets[second], progress), starts[first], starts[second])
        for first, second in combinations(range(len(sets)), 2)
    ]
    return manifest, pd.concat(twins, ignore_index=True)


def _same_faces(sets: Sequence[Dataset], progress: Progress) -> np.ndarray:
    """For each sample, the other sets that seem to show people of its own set, a name a line."""
    others: dict[str, list[str]] = {data.name: [] for data in sets}
    for first, second in combinations(sets, 2):
        if people_in_both(first, second, progress) is not None:
            others[first.name].append(second.name)
            others[second.name].append(first.name)
    return np.repeat(["\n".join(others[data.name]) for data in sets], list(map(len, sets)))


def _moved(twins: pd.DataFrame, first: int, second: int) -> pd.DataFrame:
    return twins.assign(first=twins["first"] + first, second=twins["second"] + second)


def _renumber(twins: pd.DataFrame, manifest: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    """Twins among the kept rows. A dropped row hands its twins to a kept exact copy."""
    digests = manifest["digest"][kept].reset_index(drop=True).drop_duplicates()
    heirs = manifest["digest"].map(pd.Series(digests.index, digests)).to_numpy()
    ends = {end: heirs[twins[end].to_numpy(int)] for end in ("first", "second")}
    twins = twins.assign(**ends).dropna().astype({"first": int, "second": int})
    return twins[twins["first"] != twins["second"]].reset_index(drop=True)
