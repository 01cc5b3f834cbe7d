"""From embeddings to a few groups of look-alikes that cut through nobody.

Two people in one group cost nothing, and one person in two groups is a leak. So samples are first
joined along their links into pieces, each a whole person or more, and only pieces are packed.
"""

import numpy as np
from scipy.sparse import csr_array

from facefold.duplicates import connected_groups
from facefold.identity.embedding import unit
from facefold.identity.links import link, means, members, nearest, whitened, without_classes

GROUPS = 10
MIN_SHARE = 0.025  # Of a piece's links, for it to join the piece that they lead to.
MIN_COSINE = 0.45  # Between the samples of two pieces, on average, for them to be joined.
DOUBT = 0.01  # Such a share of links halves the cost of packing two pieces together.
SAME_PERSON = 0.85  # The cosine of two groups' means at which they may be one person on two days.
SMALLEST = 0.02  # Of the samples. A smaller group may be one person's odd images.
FEW = 12  # Samples.
MOST_PIECES = 400
VOTES = 3
SITTER_COSINE, LOOKED_AT = 0.76, 1500  # Among more faces, strangers come as close.


def look_alike_groups(embeddings: np.ndarray, labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A group from 0 for each unit vector (N, D), the largest group first. There are at most
    GROUPS, and fewer where there seem to be fewer people.

    Samples with one value in `units`, such as copies, stay together.
    """
    pieces, vectors, links = _pieces(embeddings, labels, units)
    groups = _pack(_at_most(pieces, vectors), vectors, links)
    groups = _join_alike(groups, embeddings)
    return np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]


def shows_sitters(embeddings: np.ndarray, labels: np.ndarray) -> bool:
    """Whether most people seem to be shown in several classes, as in a study and not on the web."""
    some = np.random.default_rng(0).permutation(len(labels))[:LOOKED_AT]
    cosines = embeddings[some] @ embeddings[some].T
    cosines[labels[some, None] == labels[some]] = -1
    return bool(np.median(cosines.max(axis=1)) >= SITTER_COSINE)


def same_person_from(strangers: float) -> float:
    """The likeness that marks one person, in a set where strangers reach so much."""
    return 1 - (1 - strangers) / 4


def seeming_people(embeddings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each sample's piece, from 0: a person in a studio set, and mere look-alikes on the web."""
    return _pieces(embeddings, labels, np.arange(len(labels)))[0]


def _pieces(
    embeddings: np.ndarray, labels: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray, csr_array]:
    """Each sample's piece, and the vectors and links that gave it."""
    labels, units = _numbered(labels), _numbered(units)
    centred = without_classes(embeddings, labels)
    # How a person's samples differ is first judged from neighbours, and then from whole pieces.
    usual = nearest(centred, labels) @ centred
    pieces = units
    for _ in range(2):
        vectors = whitened(centred, centred - usual)
        links = link(vectors, labels, units)
        pieces = _grow(pieces, links, embeddings)
        for _ in range(VOTES):  # One wrong first neighbour must not take a sample from its person.
            votes = members(units) @ links @ members(pieces).T
            choice, weight = _strongest(votes)
            pieces = _numbered(np.where(weight[units] > 0, choice[units], pieces))
            pieces = _grow(pieces, links, embeddings)
        usual = means(centred, pieces)[pieces]
    return pieces, vectors, links


def _grow(pieces: np.ndarray, links: csr_array, embeddings: np.ndarray) -> np.ndarray:
    """Join each piece to the one that it is most linked with, for as long as any should be."""
    while True:
        between = members(pieces) @ links @ members(pieces).T
        totals = between.sum(axis=1)
        between.setdiag(0)
        partner, weight = _strongest(between)
        centres = means(embeddings, pieces)
        alike = np.einsum("pd,pd->p", centres, centres[partner]) >= MIN_COSINE
        joining = np.flatnonzero(alike & (weight > MIN_SHARE * totals))
        if not len(joining):
            return pieces
        pieces = _joined(len(centres), joining, partner[joining])[pieces]


def _at_most(pieces: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Few enough pieces for `_pack`, whose cost grows with the cube of their number."""
    if pieces.max() < MOST_PIECES:
        return pieces
    from sklearn.cluster import KMeans

    kmeans = KMeans(MOST_PIECES, init="random", n_init=1, max_iter=10, random_state=0)
    return _numbered(kmeans.fit_predict(unit(means(vectors, pieces))))[pieces]


def _pack(pieces: np.ndarray, vectors: np.ndarray, links: csr_array) -> np.ndarray:
    """Ward's method on whole pieces, which keeps look-alikes together and groups of like size."""
    sizes, sums = np.bincount(pieces).astype(float), members(pieces) @ vectors
    between = (members(pieces) @ links @ members(pieces).T).toarray()
    group = np.arange(len(sizes))
    while len(sizes) > GROUPS or sizes.min() < SMALLEST * len(pieces):
        centres, totals = sums / sizes[:, None], between.sum(axis=1) + 1e-9
        squares = np.einsum("pd,pd->p", centres, centres)
        distances = squares[:, None] + squares - 2 * centres @ centres.T
        shares = between / np.minimum.outer(totals, totals)
        costs = distances / np.add.outer(1 / sizes, 1 / sizes) / (1 + shares / DOUBT)
        np.fill_diagonal(costs, np.inf)
        first = costs.min(axis=1).argmin() if len(sizes) > GROUPS else sizes.argmin()
        merged = _joined(len(sizes), np.array([first]), np.array([costs[first].argmin()]))
        merge = members(merged)
        group, sizes, sums = merged[group], merge @ sizes, merge @ sums
        between = merge @ between @ merge.T
    return group[pieces]


def _join_alike(groups: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Links miss a person's second sitting, and are too few to go by in a small group."""
    centres, bar = unit(means(embeddings, groups)), SAME_PERSON
    pairs = (centres @ centres.T)[np.triu_indices(len(centres), 1)]
    if len(pairs) and np.median(pairs) < SAME_PERSON:  # Most are strangers, and show how alike.
        bar = max(bar, same_person_from(np.median(pairs)))
    while True:
        centres, sizes = means(embeddings, groups), np.bincount(groups)
        cosines, same = centres @ centres.T, unit(centres) @ unit(centres).T >= bar
        same |= (cosines >= MIN_COSINE) & (np.minimum.outer(sizes, sizes) < FEW)
        np.fill_diagonal(same, False)
        if not same.any():
            return groups
        first, second = np.divmod([np.where(same, cosines, -1).argmax()], len(sizes))
        groups = _joined(len(sizes), first, second)[groups]


def _strongest(weights: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The column and the value of each row's largest weight."""
    return weights.argmax(axis=1), weights.max(axis=1).toarray()


def _joined(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _numbered(connected_groups(count, first, second))


def _numbered(parts: np.ndarray) -> np.ndarray:
    return np.unique(parts, return_inverse=True)[1]
