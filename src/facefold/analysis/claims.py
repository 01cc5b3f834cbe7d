"""What a score tells. It is judged from the folds, the starting weights and the data sets, and
never from the protocol's name alone."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from facefold.analysis import leaks
from facefold.protocols.protocol import CLUSTER, OWN_SUBJECT, SAME_FACES, Fold
from facefold.protocols.references import REFERENCE
from facefold.protocols.registry import OVERSAMPLE_FIRST, is_adapted
from facefold.records.record import WEIGHTS_OVERLAP
from facefold.settings.recipe import FER_LAYOUTS

Overlap = Literal["known", "unknown", "apart"]

# Published sets, each of which shows its own people.
_PUBLISHED = {
    **dict.fromkeys(FER_LAYOUTS, "fer2013"),
    **dict.fromkeys(("ckplus", "ckplus-stills"), "ckplus"),
    **{name: name for name in ("affectnet", "rafdb", "jaffe", "kdef", "ravdess", "cremad", "afew")},
}
_BY_WEIGHTS = {
    "known": (
        leaks.KNOWN_FACES,
        "The starting weights or the teacher were trained on tested subjects or samples.",
    ),
    "unknown": (
        leaks.UNKNOWN_PEOPLE,
        "The starting weights or the teacher may have been trained on the tested subjects: the two "
        "data sets share subjects' names, or one has none.",
    ),
    "unstated": (
        leaks.UNSEEN_TRAINING,
        "The starting weights or the teacher do not say what they were trained on; train them "
        "again with facefold.",
    ),
}


class Claim(NamedTuple):
    tells: str
    reasons: list[str]  # Why it is less than the protocol is meant to give.


def judge(
    protocol: str, samples: pd.DataFrame, folds: Sequence[Fold], layouts: Mapping[str, str]
) -> Claim:
    """`layouts` has the layout of each data set, by its name."""
    if protocol == OVERSAMPLE_FIRST:
        return Claim(leaks.INVALID, [])
    if not any(len(fold.train) for fold in folds):
        return Claim(leaks.UNSEEN_TRAINING, [])
    doubts = [doubt for fold in folds for doubt in _doubts(samples, fold, layouts)]
    reasons = list(dict.fromkeys(reason for _, reason in doubts if reason))
    if is_adapted(protocol):
        return Claim(leaks.ADAPTED, reasons)
    if REFERENCE in samples:
        doubts.append((leaks.CENTRED, ""))
    for tells in reversed(leaks.STRICTEST_FIRST):
        if any(doubted == tells for doubted, _ in doubts):
            return Claim(tells, reasons)
    across = "dataset" in samples and len(layouts) > 1
    if across and all(_sets(samples, f.test).isdisjoint(_sets(samples, f.train)) for f in folds):
        return Claim(leaks.NEW_SET, [])
    return Claim(leaks.NEW_FACES, [])


def overlap(
    layout: str, subjects: Collection[str], other_layout: str, other_subjects: Collection[str]
) -> Overlap:
    """Whether two data sets show the same people, as far as their layouts and names can tell."""
    ours, theirs = _PUBLISHED.get(layout), _PUBLISHED.get(other_layout)
    if ours and theirs and ours != theirs:
        return "apart"
    if subjects and other_subjects:
        spelling = str if ours or theirs else plain_subject
        if set(map(spelling, subjects)).isdisjoint(map(spelling, other_subjects)):
            return "apart"
        # Two labs may each have a subject 01, so equal names prove nothing in sets of one's own.
        return "known" if ours and theirs else "unknown"
    # Images from the web or from films are taken not to show a study's named subjects.
    if ours != theirs and ((ours and other_subjects) or (theirs and subjects)):
        return "apart"
    return "unknown"


def _doubts(
    samples: pd.DataFrame, fold: Fold, layouts: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Each lesser claim that the fold allows, with a reason unless the protocol makes it plain."""
    # Validation chooses the model, so its subjects are known too, unless they are what is scored.
    trained = fold.train if np.array_equal(fold.test, fold.validation) else fold.development
    if WEIGHTS_OVERLAP in samples:
        for found in samples[WEIGHTS_OVERLAP].iloc[fold.test].unique():
            if found in _BY_WEIGHTS:
                yield _BY_WEIGHTS[found]
    if len(layouts) == 1:
        yield from _within_a_set(samples, fold.test, trained)
        return
    names = samples["dataset"].to_numpy()
    for tested in sorted(_sets(samples, fold.test)):
        test = fold.test[names[fold.test] == tested]
        for other in sorted(_sets(samples, trained)):
            train = trained[names[trained] == other]
            if other == tested:
                yield from _within_a_set(samples, test, train)
            else:
                yield from _between_sets(samples, test, train, layouts)


def _within_a_set(
    samples: pd.DataFrame, test: np.ndarray, train: np.ndarray
) -> Iterator[tuple[str, str]]:
    if "subject" not in samples or samples["subject"].iloc[test].isna().any():
        yield leaks.INFERRED if _clusters_apart(samples, test, train) else leaks.UNKNOWN_PEOPLE, ""
    elif leaks.shared_people(samples, test, train):
        yield leaks.KNOWN_FACES, ""


def _clusters_apart(samples: pd.DataFrame, test: np.ndarray, train: np.ndarray) -> bool:
    if CLUSTER not in samples:
        return False
    clusters = samples[CLUSTER].to_numpy()
    return not np.isin(clusters[test], clusters[train]).any()


def _between_sets(
    samples: pd.DataFrame, test: np.ndarray, train: np.ndarray, layouts: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    tested, other = (samples["dataset"].iloc[rows[0]] for rows in (test, train))
    both = f"{other} and {tested}"
    groups = samples["group"].to_numpy()
    if np.isin(groups[test], groups[train]).any():
        yield leaks.UNKNOWN_PEOPLE, f"{both} share images."
    subjects = samples.reindex(columns=[OWN_SUBJECT])[OWN_SUBJECT]
    ours, theirs = (set(subjects.iloc[rows].dropna()) for rows in (test, train))
    found = overlap(layouts[tested], ours, layouts[other], theirs)
    if found == "known":
        yield leaks.KNOWN_FACES, f"{both} share subjects."
    elif _clusters_apart(samples, test, train):
        yield leaks.INFERRED, ""
    elif SAME_FACES in samples and other in samples[SAME_FACES].iloc[test[0]].split("\n"):
        yield leaks.UNKNOWN_PEOPLE, f"{both} seem to show the same people; see `audit --against`."
    elif found == "unknown" and ours and theirs:
        cure = "if those are different people, name them apart"
        yield leaks.UNKNOWN_PEOPLE, f"{both} have subjects of the same name; {cure}."
    elif found == "unknown":
        yield leaks.UNKNOWN_PEOPLE, f"{both} may show the same people; give both their subjects."


def _sets(samples: pd.DataFrame, rows: np.ndarray) -> set[str]:
    return set(samples["dataset"].iloc[rows].unique())


def plain_subject(subject: str) -> str:
    return subject.casefold().lstrip("0")
