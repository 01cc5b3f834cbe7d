"""Whether folders that pass for classes hold the portraits of one person each."""

from pathlib import Path

import numpy as np
import pandas as pd

from facefold.datasets.tree import spread
from facefold.faces import Detector, crop_face, load_detector
from facefold.identity.embedding import embed
from facefold.media import MediaError, read_frames

_CLASSES, _SAMPLES = 6, 5  # How many are looked at.
_SIDE = 64
# Mean cosines. With a person a class, the London set and RAVDESS mostly give over 0.6 within a
# class and under 0.35 between classes. The expressions of one person give over 0.6 between classes.
_ONE_PERSON, _STRANGERS = 0.6, 0.4


def one_person_a_class(root: Path, rows: pd.DataFrame) -> bool:
    detector = load_detector("viola-jones")  # It needs no download.
    crops, labels = [], []
    for label in spread(rows["label"].unique().tolist(), _CLASSES):
        for source in spread(rows["source"][rows["label"] == label].tolist(), _SAMPLES):
            if (crop := _face(root / source, detector)) is not None:
                crops.append(crop)
                labels.append(label)
    if sum(labels.count(label) > 1 for label in set(labels)) < 2:
        return False
    vectors = embed(np.array(crops)[:, None], np.arange(len(crops)))
    first, second = np.triu_indices(len(crops), 1)
    cosines = (vectors @ vectors.T)[first, second]
    same = np.take(labels, first) == np.take(labels, second)
    return bool(cosines[same].mean() >= _ONE_PERSON and cosines[~same].mean() <= _STRANGERS)


def _face(path: Path, detector: Detector) -> np.ndarray | None:
    """The largest face, as an RGB crop."""
    try:
        pixels = read_frames(path, 1)[0].pixels
    except MediaError:
        return None  # It is named when its turn comes.
    face = detector.largest(pixels)
    if face is None:
        return None
    return np.broadcast_to(np.atleast_3d(crop_face(pixels, face, _SIDE)), (_SIDE, _SIDE, 3))
