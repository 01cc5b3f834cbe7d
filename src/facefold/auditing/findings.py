"""The audit stage: what is wrong with a data set, found from its faces and labels alone."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold import cache
from facefold.analysis.doubts import SHOWN
from facefold.analysis.leaks import Copies, shared_people
from facefold.auditing import people
from facefold.auditing.labels import label_findings
from facefold.auditing.shortcuts import find_shortcuts
from facefold.auditing.store import AuditStore
from facefold.datasets.identities import CLUSTERS, clusters
from facefold.datasets.store import Dataset
from facefold.duplicates import connected_groups, is_blank
from facefold.duplicates.groups import with_twins
from facefold.duplicates.names import shared_stems
from facefold.files import atomic, write_json
from facefold.labels import ordered
from facefold.progress import SILENT, Progress
from facefold.sources import code_digest

SUSPECTS_A_KIND = 24


def cached_audit(store: Dataset, progress: Progress = SILENT) -> AuditStore:
    folder = store.audit or cache.entry("audit", code_digest(__name__), store.info)
    if not folder.exists():
        audit_faces(store, folder, progress)
    return AuditStore(folder)


def audit_faces(store: Dataset, target: Path, progress: Progress = SILENT) -> AuditStore:
    manifest = store.manifest
    twins = store.twins(progress)
    blank = is_blank(store.faces) & ~manifest["status"].str.startswith("unreadable")
    preparation = store.info["preparation"]
    aligns = preparation["align"] and preparation["detector"] != "none"
    unaligned = (manifest["status"] == "ok") & ~manifest["aligned"]
    suspects, pairs = choose_suspects(manifest, copy_pairs(manifest, twins))
    twice = people.subjects_twice(store, progress)
    suspects = pd.concat([suspects, people.as_suspects(twice or [])])
    grouped = clusters([store], progress) if people.wants_clusters(store) else None
    groups, faces = people.describe_clusters(store, grouped) if grouped else (None, None)
    joined = with_twins(manifest, twins)
    who = pd.Series(grouped.numbers) if grouped else manifest.get("subject")
    shortcuts = find_shortcuts(store, joined, who)
    if shortcuts and who is None:  # A sitter's takes may merely have vouched for each other.
        shortcuts = find_shortcuts(store, joined, pd.Series(clusters([store], progress).numbers))
    findings = {
        **table_findings(manifest, twins),
        "blank": int(blank.sum()),
        "blank_ids": manifest["id"][blank].tolist(),
        "unaligned": int(unaligned.sum()) if aligns else None,
        "shared_stems": _stems(manifest),
        "groups": groups,
        "look_alike_subjects": twice and people.name_pairs(manifest, manifest, twice),
        "shortcuts": shortcuts,
        **label_findings(store, joined, progress),
        "notes": store.info["notes"],
        "pairs": pairs,
        "suspects": describe_pairs(manifest, suspects),
    }
    images = np.stack([store.thumbnails(suspects[end]) for end in ("first", "second")], axis=1)
    doubted = [doubt["id"] for doubt in (findings["doubtful_labels"] or [])[:SHOWN]]
    with atomic(target) as draft:
        draft.mkdir()
        write_json(draft / "audit.json", findings)
        twins.to_parquet(draft / "twins.parquet")
        np.save(draft / "suspects.npy", images)
        np.save(
            draft / "doubts.npy", store.thumbnails(pd.Index(manifest["id"]).get_indexer(doubted))
        )
        if grouped and faces is not None:
            write_json(draft / CLUSTERS, grouped._asdict())
            np.save(draft / "groups.npy", faces)
    return AuditStore(target)


def table_findings(manifest: pd.DataFrame, twins: pd.DataFrame) -> dict[str, Any]:
    """The findings that need no pixels, which `verify` can therefore compute again."""
    pairs = copy_pairs(manifest, twins)
    photo = connected_groups(len(manifest), pairs["first"], pairs["second"])
    labels, leaks = manifest["label"], _official_leaks(manifest, Copies(manifest, twins))
    missing = manifest[manifest["status"] != "ok"]
    return {
        "samples": len(manifest),
        "subjects": manifest["subject"].nunique() if "subject" in manifest else None,
        "distinct": manifest["digest"].nunique(),
        "distinct_photos": len(np.unique(photo)),
        "conflicts": {
            "exact": int((labels.groupby(manifest["digest"]).nunique() > 1).sum()),
            "near": int((labels.groupby(photo).nunique() > 1).sum()),
        },
        "test_in_validation": leaks.pop("test_in_validation"),
        "leaks": leaks,
        "missing": dict(zip(missing["id"], missing["status"], strict=True)),
        "classes": {label: int((labels == label).sum()) for label in ordered(labels.unique())},
        "splits": _splits(manifest),
    }


def count_leaks(
    manifest: pd.DataFrame, copies: Copies, test: np.ndarray, train: np.ndarray
) -> dict[str, Any]:
    """How many of `test` have a twin among `train`, and which people are on both sides."""
    known = "subject" in manifest and manifest["subject"].notna().all()
    return {
        "exact": int(copies.exact(test, train).sum()),
        "near": int(copies.near(test, train).sum()),
        "n": len(test),
        "people": shared_people(manifest, test, train) if known else None,
    }


def copy_pairs(manifest: pd.DataFrame, twins: pd.DataFrame) -> pd.DataFrame:
    """`twins`, and each exact repeat beside its first, with a column `exact`."""
    rows = manifest.index.to_series()
    firsts = rows.groupby(manifest["digest"]).transform("first")
    repeats = pd.DataFrame({"first": firsts, "second": rows, "similarity": 1.0, "mirrored": False})
    pairs = pd.concat([repeats, twins]).drop_duplicates(["first", "second"])
    pairs = pairs[pairs["first"] != pairs["second"]]
    return pairs.assign(exact=~_differ(manifest, pairs, "digest")).reset_index(drop=True)


def choose_suspects(
    manifest: pd.DataFrame, pairs: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, int]]:
    """A fair sample of each kind of pair, not the most convincing, and how many there are."""
    kinds = {
        "leak": _differ(manifest, pairs, "split"),
        "conflict": _differ(manifest, pairs, "label"),
        "copy": np.ones(len(pairs), bool),
    }
    pairs = pairs.assign(kind=np.select(list(kinds.values()), list(kinds), ""))
    chosen = pairs.sample(frac=1, random_state=0).groupby("kind").head(SUSPECTS_A_KIND)
    chosen = chosen.sort_values(["kind", "similarity"], ascending=False, kind="stable")
    return chosen, {kind: int((pairs["kind"] == kind).sum()) for kind in kinds}


def describe_pairs(manifest: pd.DataFrame, pairs: pd.DataFrame) -> list[dict[str, Any]]:
    shown = manifest[[name for name in ("id", "label", "split", "subject") if name in manifest]]
    return [
        {**pair, **{end: shown.iloc[pair[end]].dropna().to_dict() for end in ("first", "second")}}
        for pair in pairs.to_dict("records")
    ]


def _differ(manifest: pd.DataFrame, pairs: pd.DataFrame, column: str) -> np.ndarray:
    if column not in manifest:
        return np.zeros(len(pairs), bool)
    values = manifest[column].to_numpy()
    return values[pairs["first"].to_numpy(int)] != values[pairs["second"].to_numpy(int)]


def _official_leaks(manifest: pd.DataFrame, copies: Copies) -> dict[str, Any]:
    """None, not zero, for a split that the data set lacks."""
    split = manifest.get("split", pd.Series(dtype=str))
    rows = {name: np.flatnonzero(split == name) for name in ("train", "validation", "test")}
    sides = {
        "validation": (rows["validation"], rows["train"]),
        "test": (rows["test"], rows["train"]),
        "test_in_validation": (rows["test"], rows["validation"]),
    }
    return {
        name: count_leaks(manifest, copies, *pair) if all(map(len, pair)) else None
        for name, pair in sides.items()
    }


def _stems(manifest: pd.DataFrame) -> dict[str, Any]:
    """What the names alone say. It also covers copies that are too changed to be recognised."""
    groups = shared_stems(manifest)
    split = manifest.reindex(columns=["split"])["split"].to_numpy()
    trained = [rows for rows in groups if "train" in split[rows]]
    return {
        "samples": sum(map(len, groups)),
        "held_out": sum(int((split[rows] != "train").sum()) for rows in trained),
        "example": manifest["id"].iloc[groups[0][:2]].tolist() if groups else [],
    }


def _splits(manifest: pd.DataFrame) -> dict[str, dict[str, int]]:
    if "split" not in manifest:
        return {}
    counts = pd.crosstab(manifest["label"], manifest["split"])
    return {
        name: counts[name].to_dict() for name in ("train", "validation", "test") if name in counts
    }
