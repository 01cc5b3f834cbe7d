"""Every finding of an audit, a row each."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold import cache
from facefold.auditing.findings import copy_pairs
from facefold.datasets.tables import TABLE_SUFFIXES
from facefold.duplicates import connected_groups
from facefold.duplicates.groups import overlapping_parts
from facefold.errors import UserError
from facefold.files import file_digest
from facefold.outputs import check_output, writing
from facefold.report.tables import to_csv

_SPLITS = {"train": 0, "validation": 1, "test": 2}


def list_findings(
    manifest: pd.DataFrame,
    twins: pd.DataFrame,
    blank_ids: Sequence[str] = (),
    doubts: Sequence[Mapping[str, Any]] = (),
) -> pd.DataFrame:
    """`id`, `source`, `finding`, `other` and `score`, the surest of each kind first.

    `other` is the most similar sample that bears the finding out, and `score` their similarity.
    For a doubtful label they are the class that it looks like, and the chance that it is wrong.
    """
    pairs = copy_pairs(manifest, twins)
    first_of_group = connected_groups(len(manifest), pairs["first"], pairs["second"])
    split = manifest.reindex(columns=["split"])["split"].map(_SPLITS).to_numpy(float)
    label = pd.factorize(manifest["label"])[0]
    overlaps = pd.DataFrame(
        dict(zip(("first", "second"), overlapping_parts(manifest), strict=True))
    )
    leaks = _matches(manifest, pd.concat([twins, overlaps]), split)
    copies = _matches(manifest, twins, np.zeros(len(manifest)))
    conflicts = _matches(manifest, twins, label)
    found = {
        "leak": leaks[split[leaks["row"]] > split[leaks["other"]]],
        "copy": copies[first_of_group[copies["row"]] != copies["row"]],
        "conflict": conflicts[label[conflicts["row"]] != label[conflicts["other"]]],
        "blank": pd.DataFrame({"row": np.flatnonzero(manifest["id"].isin(blank_ids))}),
        "no face": pd.DataFrame({"row": np.flatnonzero(manifest["status"] != "ok")}),
    }
    rows = pd.concat([own.assign(finding=name) for name, own in found.items()], ignore_index=True)
    rows = rows.drop_duplicates(["finding", "row"])
    samples = manifest.iloc[rows["row"]]
    table = {
        "id": samples["id"].array,
        "source": samples["source"].array,
        "finding": rows["finding"].array,
        "other": rows["other"].map(manifest["id"]).array,
        "score": rows["score"].to_numpy(float),
    }
    doubted = pd.DataFrame(list(doubts), columns=["id", "looks_like", "score"])
    doubted = doubted.rename(columns={"looks_like": "other"}).astype({"score": float})
    doubted["source"] = doubted["id"].map(manifest.set_index("id")["source"])
    listed = [pd.DataFrame(table), doubted.assign(finding="doubtful label")]
    return pd.concat(listed, ignore_index=True)


def check_list(path: Path, inputs: Sequence[Path]) -> None:
    """A list replaces only one that nobody has edited, as going through one is real work."""
    if path.suffix.lower() in set(TABLE_SUFFIXES) - {".csv"}:
        raise UserError(f"The list is written as CSV; name it {path.with_suffix('.csv')}.")
    check_output(path, lambda old: _receipt(old).exists(), inputs)


def write_list(path: Path, findings: pd.DataFrame) -> None:
    with writing(path) as draft:
        draft.write_bytes(to_csv(findings.round(4)).encode())
        _receipt(draft).mkdir(parents=True, exist_ok=True)


def _receipt(path: Path) -> Path:
    """A CSV file has no place for a signature, so the cache remembers what was written."""
    return cache.entry("lists", file_digest(path))


def _matches(manifest: pd.DataFrame, twins: pd.DataFrame, side: np.ndarray) -> pd.DataFrame:
    """Each `row` with the `other` rows most like it on each `side`, the most similar first.

    All pairs would be too many: a thousand blanks have a million.
    """
    image = pd.factorize(manifest["digest"])[0]
    first, second = (image[twins[end].to_numpy(int)] for end in ("first", "second"))
    near = pd.DataFrame({"image": first, "alike": second, "score": twins["similarity"].to_numpy()})
    exact = pd.DataFrame({"image": np.unique(image), "alike": np.unique(image), "score": 1.0})
    alike = pd.concat([exact, near, near.rename(columns={"image": "alike", "alike": "image"})])
    rows = pd.DataFrame({"row": np.arange(len(image)), "image": image, "side": side})
    others = rows.drop_duplicates(["image", "side"]).set_axis(["other", "alike", "side"], axis=1)
    best = alike.merge(others, on="alike").drop_duplicates(["image", "other"])
    best = best.sort_values(["score", "other"], ascending=[False, True])
    best = best.groupby(["image", "side"], dropna=False).head(2)  # One may be the row itself.
    matches = rows[["row", "image"]].merge(best, on="image").query("row != other")
    ordered = matches.sort_values(["score", "row", "other"], ascending=[False, True, True])
    return ordered[["row", "other", "score"]]
