"""A finished bundle as an estimator, so that it gets the scores and views of any other model."""

from itertools import product
from pathlib import Path
from typing import Self

import numpy as np

from facefold.models.estimator import Estimator, OnEpoch
from facefold.models.subset import Features, Subset
from facefold.parallel import map_spans
from facefold.progress import SILENT

_BATCH = 16
_GRID = 6
_COVERED = 4  # Samples of each class, each of which costs a pass for every cell of the grid.


class BundleEstimator(Estimator):
    """`template` is the bundle. Its features are the face crops, which it preprocesses itself."""

    shares_process = True
    libraries = ("numpy", "onnxruntime")

    @classmethod
    def takes(cls, setting: str) -> bool:
        return setting == "model.name"

    def acts(self, setting: str, clips: bool) -> bool:
        return self.takes(setting)

    @property
    def labels(self) -> list[str]:
        return self.template.labels

    def device(self) -> str:
        return f"{self.template.device.partition(':')[0]} (ONNX Runtime)"

    def fit(
        self,
        train: Subset,
        validation: Subset | None,
        seed: int,
        on_epoch: OnEpoch = lambda epoch: None,
        checkpoint: Path | None = None,
    ) -> Self:
        self.temperature = self.template.description.temperature
        return self

    def logits(self, features: Features, rows: np.ndarray) -> np.ndarray:
        def score(span: slice) -> np.ndarray:
            return self.template.scores(features.values[rows[span]])

        return np.concatenate(list(map_spans(score, len(rows), _BATCH, "", SILENT)))

    embed = logits

    @property
    def calibrated(self) -> bool:
        return True

    def saliency(self, samples: Subset) -> np.ndarray:
        """How much less likely each class becomes when a cell of its faces is covered."""
        from scipy.special import log_softmax

        side = samples.features.values.shape[2]
        cells = np.array_split(np.arange(side), _GRID)
        heat = np.zeros((samples.classes, _GRID, _GRID))
        for target in np.unique(samples.targets):
            for row in samples.rows[samples.targets == target][:_COVERED]:
                faces = np.repeat(samples.features.values[row][None], 1 + _GRID**2, 0)
                for face, (rows, columns) in zip(faces[1:], product(cells, cells), strict=True):
                    face[:, rows[:, None], columns] = face.mean()
                logs = log_softmax(self.logits(Features(faces), np.arange(len(faces))), 1)
                heat[target] += (logs[0, target] - logs[1:, target]).reshape(_GRID, _GRID)
        return heat.clip(0)
