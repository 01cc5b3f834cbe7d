"""From pairs of copies to groups of copies."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd


def connected_groups(count: int, first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Each row's component, named by its smallest row, where pairs are edges: int (count,)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.asarray(first, np.intp), np.asarray(second, np.intp)
    edges = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    _, component = connected_components(edges, directed=False)
    _, smallest, inverse = np.unique(component, return_index=True, return_inverse=True)
    return smallest[inverse]


def overlapping_parts(manifest: "pd.DataFrame") -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows whose `start` and `end` cut shared frames from one `source`."""
    if "start" not in manifest and "end" not in manifest:
        return np.empty(0, int), np.empty(0, int)
    parts = manifest.reindex(columns=["source", "start", "end"]).reset_index(drop=True)
    parts = parts.fillna({"start": 0, "end": np.inf}).sort_values("start", kind="stable")
    pairs = []
    for _, own in parts[parts["source"].duplicated(keep=False)].groupby("source"):
        rows, reach = own.index.to_numpy(), own["start"].searchsorted(own["end"])
        pairs += [(row, later) for n, row in enumerate(rows) for later in rows[n + 1 : reach[n]]]
    first, second = np.array(pairs, int).reshape(-1, 2).T
    return first, second


def with_twins(manifest: "pd.DataFrame", twins: "pd.DataFrame") -> "pd.DataFrame":
    """The manifest with each pair of near-duplicates in one `group`."""
    first = np.concatenate([manifest.index, twins["first"]])
    second = np.concatenate([manifest["group"], twins["second"]])
    return manifest.assign(group=connected_groups(len(manifest), first, second))
