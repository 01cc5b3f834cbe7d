"""What a split gives away: test samples whose image, or whose person, was in training."""

import numpy as np
import pandas as pd

from facefold.duplicates.groups import overlapping_parts

NEW_FACES = "new faces"
NEW_SET = "new faces and cameras"
INFERRED = "new faces (inferred)"
CENTRED = "adapted without labels"
ADAPTED = "adapted to the subject"
KNOWN_FACES = "known faces"
UNKNOWN_PEOPLE = "people could not be separated"
UNSEEN_TRAINING = "training data not at hand"
INVALID = "invalid: copies on both sides"
STRICTEST_FIRST = (
    NEW_FACES,
    NEW_SET,
    INFERRED,
    CENTRED,  # It too says that no tested subject's labels were learned.
    UNKNOWN_PEOPLE,
    ADAPTED,
    KNOWN_FACES,
    UNSEEN_TRAINING,
    INVALID,
)


class Copies:
    """Which rows of a manifest show the same image.

    Rows with one `digest` are exact copies. `twins` pairs near copies in `first` and `second`;
    overlapping parts of one recording count as near copies too.
    """

    def __init__(self, manifest: pd.DataFrame, twins: pd.DataFrame) -> None:
        self.image = pd.factorize(manifest["digest"])[0]
        pairs = np.hstack([twins[["first", "second"]].to_numpy(int).T, overlapping_parts(manifest)])
        first, second = self.image[pairs]
        self.links = np.concatenate([first, second]), np.concatenate([second, first])

    def exact(self, test: np.ndarray, train: np.ndarray) -> np.ndarray:
        """For each of `test`: is it identical to one of `train`?"""
        return np.isin(self.image[test], self.image[train])

    def near(self, test: np.ndarray, train: np.ndarray) -> np.ndarray:
        """For each of `test`: has it an exact or a near twin among `train`?"""
        seen = self.image[train]
        twins = self.links[1][np.isin(self.links[0], seen)]
        return np.isin(self.image[test], np.concatenate([seen, twins]))


def shared_people(manifest: pd.DataFrame, test: np.ndarray, train: np.ndarray) -> list[str]:
    subjects = manifest["subject"]
    return sorted(set(subjects.iloc[test].dropna()) & set(subjects.iloc[train]))
