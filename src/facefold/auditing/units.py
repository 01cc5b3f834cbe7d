"""Which samples the audit's own classifiers must hold out together."""

import numpy as np
import pandas as pd

from facefold.duplicates import connected_groups, named_pairs


def held_together(
    manifest: pd.DataFrame, people: pd.Series | None, fewest_takes: int
) -> np.ndarray:
    """A number for each sample, shared by its `group`, its name stem and its person.

    People are not heeded where they leave under `fewest_takes` pairs of a unit and a class.
    """
    rows = manifest.index.to_series()
    links = [(rows, manifest["group"]), named_pairs(manifest)]
    if people is not None:
        same_person = rows, rows.groupby(people).transform("first").fillna(rows)
        units = connected_groups(len(rows), *np.hstack([*links, same_person]))
        takes = manifest["label"].groupby(units).nunique()
        if len(takes) > 1 and takes.sum() >= fewest_takes:
            return units
    return connected_groups(len(rows), *np.hstack(links))
