"""A bundle as a classifier, for scoring. Its insides are closed, so its views use its answers."""

from itertools import product

import numpy as np
from scipy.special import log_softmax

from facefold.inference.bundle import Bundle
from facefold.models.subset import Features, Subset
from facefold.parallel import map_spans
from facefold.progress import SILENT

_BATCH = 16
_GRID = 6
_COVERED = 4  # Samples of each class, each of which costs a pass for every cell of the grid.


class BundleClassifier:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def scores(self, features: Features, rows: np.ndarray) -> np.ndarray:
        def score(span: slice) -> np.ndarray:
            return self._bundle.scores(features.values[rows[span]])

        return np.concatenate(list(map_spans(score, len(rows), _BATCH, "", SILENT)))

    embed = scores

    def saliency(self, samples: Subset) -> np.ndarray:
        """How much less likely each class becomes when a cell of its faces is covered."""
        side = samples.features.values.shape[2]
        cells = np.array_split(np.arange(side), _GRID)
        heat = np.zeros((samples.classes, _GRID, _GRID))
        for target in np.unique(samples.targets):
            for row in samples.rows[samples.targets == target][:_COVERED]:
                faces = np.repeat(samples.features.values[row][None], 1 + _GRID**2, 0)
                for face, (rows, columns) in zip(faces[1:], product(cells, cells), strict=True):
                    face[:, rows[:, None], columns] = face.mean()
                logs = log_softmax(self.scores(Features(faces), np.arange(len(faces))), 1)
                heat[target] += (logs[0, target] - logs[1:, target]).reshape(_GRID, _GRID)
        return heat.clip(0)
