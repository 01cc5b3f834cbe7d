"""Checking what names claim: two subjects who look like one, and one person in two data sets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from facefold.duplicates.index import Index, to_codes
from facefold.identity.embedding import embed
from facefold.identity.grouping import same_person_from, seeming_people
from facefold.identity.links import means
from facefold.progress import SILENT, Progress

FEWEST, MOST = 4, 16  # Samples of a subject. With fewer, strangers can look as alike as one person.
FEWEST_UNNAMED = 8
SAMPLES = 2000  # Looked at in a set without subjects.
MIN_CONSISTENCY = 0.45  # The mean cosine among a subject's own samples.
MIN_UNNAMED_CONSISTENCY = 0.6
USUAL_RIVAL = 0.5  # The likeness of a close stranger, where a set is too small to show it.
MAX_RIVAL = 0.9  # Beyond it, the model cannot tell the set's people apart.
MIN_SINGLE_COSINE, MIN_PAIRED_SHARE = 0.85, 0.4


class Pair(NamedTuple):
    """A typical sample of each of two people, as rows of their manifests."""

    first: int
    second: int
    likeness: float  # How alike they are, over how alike each one's own samples are.


class People:
    """The subjects of a data set, or without those its look-alikes, from some of its samples."""

    def __init__(
        self,
        faces: np.ndarray,
        manifest: pd.DataFrame,
        model: str | None = None,
        progress: Progress = SILENT,
    ) -> None:
        usable = manifest[manifest["status"] == "ok"].drop_duplicates("digest")
        usable = usable.sample(frac=1, random_state=0)
        named = "subject" in usable and usable["subject"].notna().any()
        chosen = usable.groupby("subject").head(MOST) if named else usable[:SAMPLES]
        rows = chosen.index.to_numpy()
        self.embeddings = embed(faces, rows, model, progress)
        if named:
            person = pd.factorize(chosen["subject"], use_na_sentinel=False)[0]
            fewest, least = FEWEST, MIN_CONSISTENCY
        else:
            person = seeming_people(self.embeddings, pd.factorize(chosen["label"])[0])
            fewest, least = FEWEST_UNNAMED, MIN_UNNAMED_CONSISTENCY

        centres, counts = means(self.embeddings, person), np.bincount(person)
        consistency = (counts * (centres**2).sum(axis=1) - 1) / (counts - 1).clip(1)
        clear = (counts >= fewest) & (consistency >= least)
        # The product of two of these is the mean cosine between two people, over that within each.
        self.centres = centres[clear] / np.sqrt(consistency[clear])[:, None]
        closeness = np.einsum("nd,nd->n", self.embeddings, centres[person])
        self.typical = rows[pd.Series(closeness).groupby(person).idxmax()[clear]]

    @property
    def rival(self) -> float:
        """The usual likeness of a person's second nearest. The nearest may be that person again."""
        if len(self.centres) < 3:
            return USUAL_RIVAL
        likeness = _nearest(self.centres, self.centres, 2, itself=True)[1]
        return max(USUAL_RIVAL, float(np.median(likeness[:, 1])))


def look_alike_subjects(people: People) -> list[Pair]:
    """The pairs of subjects that look like one person, the most alike first."""
    if len(people.centres) < 2:
        return []
    return list({frozenset(pair[:2]): pair for pair in _best_matches(people, people)}.values())


def shared_people(first: People, second: People) -> list[Pair] | None:
    """Those of `second` who look like someone in `first`, or None if the sets seem to share nobody.

    The list is empty where many samples have a match, but too few show each person to say who.
    """
    if len(first.centres) and len(second.centres) and (pairs := _best_matches(first, second)):
        return pairs
    there, cosines = _nearest(first.embeddings, second.embeddings, 1)
    back, _ = _nearest(second.embeddings, first.embeddings, 1)
    paired = (back[there[:, 0], 0] == np.arange(len(there))) & (cosines[:, 0] >= MIN_SINGLE_COSINE)
    # Where all faces look alike to the model, a match says nothing.
    usual = first.embeddings.mean(axis=0) @ second.embeddings.mean(axis=0)
    many = paired.sum() >= max(FEWEST, MIN_PAIRED_SHARE * min(len(there), len(back)))
    return [] if many and usual < USUAL_RIVAL else None


def _best_matches(first: People, second: People) -> list[Pair]:
    if (rival := max(first.rival, second.rival)) > MAX_RIVAL:
        return []
    found, likeness = _nearest(second.centres, first.centres, 1, itself=first is second)
    pairs = [
        Pair(int(first.typical[other]), int(second.typical[person]), min(float(score), 1))
        for person, (other, score) in enumerate(zip(found[:, 0], likeness[:, 0], strict=True))
        if score >= same_person_from(rival)
    ]
    return sorted(pairs, key=lambda pair: -pair.likeness)


def _nearest(
    queries: np.ndarray, targets: np.ndarray, count: int, itself: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's nearest targets and its products with them, each (Q, count). With `itself`,
    the queries are the targets, and none finds itself."""
    asked, codes = (to_codes(vectors.astype(np.float32)) for vectors in (queries, targets))
    own = np.arange(len(queries)) if itself else np.full(len(queries), -1)
    rows = Index(codes).search(asked[:, None], count, own, np.arange(len(targets)))[0]
    return rows, np.einsum("qd,qcd->qc", queries, targets[rows])
