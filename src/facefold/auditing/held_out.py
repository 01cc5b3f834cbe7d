"""A quick classifier's probabilities for each sample, from a fit without it: ridge regression."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from facefold.analysis.doubts import WRONG_SHARE
from facefold.labels import ordered

FOLDS = 10
FEWEST_TRAINED = 4  # Samples of a class in the other folds, below which its label is not judged.
_PENALTIES = (1.0, 4.0, 16.0)
_SHARPNESSES = np.geomspace(0.5, 200, 28)
_CALIBRATED = 4000


def held_out_probabilities(
    blocks: Sequence[pd.DataFrame], samples: pd.DataFrame, units: np.ndarray
) -> pd.DataFrame | None:
    """A row for each of `samples` that can be judged, and a column a class; None if none can.

    Each block of features may lack samples. Each of `units` lies in one fold.
    """
    classes = ordered(samples["label"].unique())
    codes = pd.Index(classes).get_indexer(samples["label"])
    numbers = np.unique(units, return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % FOLDS
    counts = np.zeros((FOLDS, len(classes)), int)
    np.add.at(counts, (folds, codes), 1)
    is_trained = counts.sum(0) - counts >= FEWEST_TRAINED
    judged = np.flatnonzero(is_trained[folds, codes] & (is_trained.sum(1) > 1)[folds])
    if not len(judged):
        return None
    # Classes weigh alike, or a rare one would be doubted for being rare.
    weights = (len(codes) / len(classes) / counts.sum(0)[codes]).astype(np.float32)
    some = np.random.default_rng(0).permutation(judged)[:_CALIBRATED]

    # Taking each subject's mean face away helps, unless subjects show different classes.
    centrings = [None, samples["subject"]] if "subject" in samples else [None]
    best, logits = -np.inf, np.empty(0)
    for subjects in centrings:
        features = np.hstack([_normalised(block, samples.index, subjects) for block in blocks])
        for scores in _ridge_scores(features, codes, weights, folds):
            likelihood, sharpness = _calibrate(scores[some], codes[some], weights[some])
            if likelihood > best:
                best, logits = likelihood, sharpness * scores[judged]
    return pd.DataFrame(softmax(logits, axis=1), samples.index[judged], classes)


def _normalised(block: pd.DataFrame, rows: pd.Index, subjects: pd.Series | None) -> np.ndarray:
    """Centred, of length 1, and 0 for the rows that the block lacks."""
    if block.empty:
        return np.empty((len(rows), 0), np.float32)
    if subjects is None:
        centres = block.mean()
    else:
        centres = block.groupby(subjects[block.index].fillna("")).transform("mean")
    values = (block - centres).reindex(rows, fill_value=0).to_numpy(np.float32)
    return values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-3)


def _ridge_scores(
    features: np.ndarray, codes: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> Iterator[np.ndarray]:
    """(n, classes) for each penalty. A fold's fit takes the others' sums, so the cost is linear."""
    targets = np.eye(codes.max() + 1, dtype=np.float32)[codes]
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    grams, moments = [], []
    for rows in parts:
        weighted = features[rows].T * weights[rows]
        grams.append(weighted @ features[rows])
        moments.append(weighted @ (targets[rows] - 1 / targets.shape[1]))
    gram, moment = sum(grams), sum(moments)
    for penalty in _PENALTIES:
        scores = np.empty_like(targets)
        for rows, own_gram, own_moment in zip(parts, grams, moments, strict=True):
            damped = gram - own_gram + penalty * np.eye(len(own_gram), dtype=np.float32)
            scores[rows] = features[rows] @ np.linalg.solve(damped, moment - own_moment)
        yield scores


def _calibrate(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The best log-likelihood of labels of which some are wrong, and the scores' factor for it."""
    likelihoods = []
    for sharpness in _SHARPNESSES:
        own = softmax(sharpness * scores, axis=1)[np.arange(len(codes)), codes]
        observed = (1 - WRONG_SHARE) * own + WRONG_SHARE * (1 - own) / (scores.shape[1] - 1)
        likelihoods.append(weights @ np.log(observed))
    return max(likelihoods), _SHARPNESSES[np.argmax(likelihoods)]
