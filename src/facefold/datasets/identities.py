"""What the faces say of who is who. Only group numbers and row numbers are stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from facefold import cache
from facefold.duplicates.groups import with_twins
from facefold.files import atomic, read_json, write_json
from facefold.identity.embedding import embed
from facefold.identity.grouping import look_alike_groups, shows_sitters
from facefold.identity.people import Pair, People, shared_people
from facefold.progress import Progress
from facefold.sources import code_digest

if TYPE_CHECKING:
    from facefold.datasets.store import Dataset

CLUSTERS = "clusters.json"


class Clusters(NamedTuple):
    numbers: list[int]  # Each sample's group of look-alikes, from 1.
    sitters: bool  # The people seem to have sat for a study, and not to come from the web.


def clusters(sets: Sequence["Dataset"], progress: Progress) -> Clusters:
    """The groups of one data set, or of several laid end to end."""
    audit = sets[0].audit
    if len(sets) == 1 and audit and (audit / CLUSTERS).exists():
        return Clusters(**read_json(audit / CLUSTERS))
    folder = _entry("clusters", sets)
    if not folder.exists():
        _write(folder, CLUSTERS, _find_clusters(sets, progress)._asdict())
    return Clusters(**read_json(folder / CLUSTERS))


def people_in_both(first: "Dataset", second: "Dataset", progress: Progress) -> list[Pair] | None:
    """As `shared_people`, with the model that the first set names."""
    if first.info["synthetic"] or second.info["synthetic"]:  # It knows photographs alone.
        return None
    folder, model = _entry("people", [first, second]), _model(first)
    if not folder.exists():
        people = [People(data.faces, data.manifest, model, progress) for data in (first, second)]
        _write(folder, "pairs.json", shared_people(*people))
    pairs = read_json(folder / "pairs.json")
    return None if pairs is None else [Pair(*pair) for pair in pairs]


def people_of(data: "Dataset", progress: Progress) -> People:
    return People(data.faces, data.manifest, _model(data), progress)


def _find_clusters(sets: Sequence["Dataset"], progress: Progress) -> Clusters:
    parts: list[pd.DataFrame] = []
    embedded = []
    for data in sets:
        part = with_twins(data.stored_manifest(), data.twins(progress))
        parts.append(part.assign(group=part["group"] + sum(map(len, parts))))
        rows = np.flatnonzero(part["status"] == "ok")
        embedded.append(embed(data.faces, rows, _model(sets[0]), progress))
    manifest, embeddings = pd.concat(parts, ignore_index=True), np.concatenate(embedded)
    usable = manifest[manifest["status"] == "ok"]
    labels = pd.factorize(usable["label"])[0]
    found = pd.Series(look_alike_groups(embeddings, labels, usable["group"].to_numpy()))
    # A sample without a face follows its copies. The others are dealt round.
    of_group = found.groupby(usable["group"].to_numpy()).first()
    numbers = manifest["group"].map(of_group).fillna(manifest["group"] % found.nunique())
    return Clusters((numbers.astype(int) + 1).tolist(), shows_sitters(embeddings, labels))


def _model(data: "Dataset") -> str | None:
    return data.info["preparation"].get("identity_model")


def _entry(kind: str, sets: Sequence["Dataset"]) -> Path:
    digests = [data.info["faces_digest"] for data in sets]
    return cache.entry(kind, code_digest(__name__), digests, sets[0].info.get("identity_digest"))


def _write(folder: Path, name: str, value: object) -> None:
    with atomic(folder) as draft:
        draft.mkdir()
        write_json(draft / name, value)
