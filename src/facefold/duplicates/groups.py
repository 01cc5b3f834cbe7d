"""From pairs of copies to groups of copies."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def connected_groups(count: int, first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Each row's component, named by its smallest row, where pairs are edges: int (count,)."""
    first, second = np.asarray(first, np.intp), np.asarray(second, np.intp)
    edges = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    _, component = connected_components(edges, directed=False)
    _, smallest, inverse = np.unique(component, return_index=True, return_inverse=True)
    return smallest[inverse]
