"""Which samples are probably one person: a weighted graph of nearest neighbours."""

import numpy as np
from scipy.sparse import csr_array

from facefold.duplicates.index import Index, to_codes
from facefold.identity.embedding import unit

NEIGHBOURS = 8
SOFTNESS = 0.05  # A neighbour whose cosine is so much below the best one's counts 1/e as much.
SHRINKAGE = 0.5


def members(parts: np.ndarray) -> csr_array:
    """(parts, N): one where a sample is in a part. Parts are numbered from 0, without gaps."""
    return csr_array((np.ones(len(parts)), (parts, np.arange(len(parts)))))


def means(vectors: np.ndarray, parts: np.ndarray, prior: int = 0) -> np.ndarray:
    """Each part's mean, as if it also held `prior` zeros."""
    return members(parts) @ vectors / (np.bincount(parts)[:, None] + prior)


def without_classes(embeddings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Less the mean of their class. That of a small class is its few people's, so part stays."""
    centred = embeddings - embeddings.mean(axis=0)
    return centred - means(centred, labels, prior=5)[labels]


def whitened(vectors: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Unit vectors in which the directions of `changes`, those within a person, count less."""
    variances, axes = np.linalg.eigh(changes.T @ changes)
    return unit(vectors @ axes / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-9))


def nearest(vectors: np.ndarray, apart: np.ndarray) -> csr_array:
    """Weights (N, N) on each sample's nearest among those that differ from it in `apart`.

    A row adds up to 1, or to 0 if there are none.
    """
    codes = to_codes(vectors.astype(np.float32))
    rows, cosines, _ = Index(codes).search(codes[:, None], NEIGHBOURS, apart, apart)
    weights = np.exp((cosines - cosines[:, :1].clip(-2)) / SOFTNESS)
    weights /= weights.sum(axis=1, keepdims=True).clip(1)
    ends = np.arange(len(codes)).repeat(NEIGHBOURS), rows.ravel()
    return csr_array((weights.ravel(), ends), shape=(len(codes),) * 2)


def link(vectors: np.ndarray, labels: np.ndarray, units: np.ndarray) -> csr_array:
    """Symmetric weights (N, N). The frames of one take fill each other's lists of neighbours, so
    those in other classes count most."""
    links = nearest(vectors, labels) + nearest(vectors, units) / 2
    return links + links.T
