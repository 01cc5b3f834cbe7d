"""Everything that an experiment reads: the manifest, and features for each of its rows."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from facefold.errors import UserError
from facefold.evaluation.job import Job, Questions
from facefold.files import value_digest
from facefold.labels import ordered
from facefold.models.subset import Features, Subset
from facefold.protocols.registry import Fold
from facefold.settings.recipe import Recipe

_IDENTITY_SAMPLES = 1000


@dataclass(frozen=True)
class Tensors:
    """One data set's features, and those of its `probes` under each stress condition."""

    features: Features
    probes: np.ndarray  # Sorted rows of `features`.
    stress: dict[str, Features]


@dataclass(frozen=True)
class Material:
    """Row i of `manifest` is row `places[i]` of `train` when it trains, of `test` when tested.

    The two are the same tensors, except across data sets. `digest` identifies all of it, and the
    code that will read it.
    """

    manifest: pd.DataFrame
    places: np.ndarray
    train: Tensors
    test: Tensors
    digest: str

    @cached_property
    def usable(self) -> np.ndarray:
        return (self.manifest["status"] == "ok").to_numpy()

    def asked(self, fold: Fold) -> np.ndarray:
        """The fold's test rows that have a face."""
        return fold.test[self.usable[fold.test]]

    def probed(self, fold: Fold) -> np.ndarray:
        rows = np.unique(self.asked(fold))
        return rows[np.isin(self.places[rows], self.test.probes)]

    def identity_rows(self, fold: Fold) -> np.ndarray:
        """Samples on which to ask whether the features tell people apart: whole people, as the
        question needs several pictures of each."""
        if "subject" not in self.manifest:
            return np.empty(0, int)
        known = self.manifest.iloc[fold.development[self.usable[fold.development]]]
        known = known.dropna(subset="subject").drop_duplicates("group")
        if known["subject"].nunique() < 2:
            return np.empty(0, int)
        known = known.sample(frac=1, random_state=0).groupby("subject").head(50)
        return known.sort_values("subject", kind="stable").index.to_numpy()[:_IDENTITY_SAMPLES]

    def job(
        self,
        recipe: Recipe,
        fold: Fold,
        seed: int,
        threads: int,
        work: Path,
        *,
        embed: bool,
        keep_weights: bool,
    ) -> Job:
        usable = self.usable[fold.development]
        rows = fold.development[usable]
        labels = self.manifest["label"].iloc[rows]
        classes = ordered(labels.unique())
        targets = pd.Index(classes).get_indexer(labels)
        votes = self._votes(rows, classes) if recipe.training.votes else None
        training_count = int(usable[: len(fold.train)].sum())
        questions = Questions(
            self.test.features,
            self.places[self.asked(fold)],
            self.test.stress,
            np.searchsorted(self.test.probes, self.places[self.probed(fold)]),
            self.places[self.identity_rows(fold) if embed else []],
        )
        inner = None if fold.inner is None else fold.inner[usable]
        data = [self.places[rows].tolist(), targets.tolist(), training_count]
        fitting = value_digest([self.digest, data, seed, threads])
        asking = [questions.rows.tolist(), inner is None, embed, keep_weights]
        return Job(
            recipe,
            seed,
            fold.name,
            classes,
            Subset(self.train.features, self.places[rows], targets, len(classes), votes),
            training_count,
            inner,
            questions,
            threads,
            work / "jobs" / value_digest([fitting, recipe.model_dump(), asking])[:24],
            work / "trials" / fitting[:24],
            keep_weights,
        )

    def _votes(self, rows: np.ndarray, classes: list[str]) -> np.ndarray:
        columns = [f"votes.{label}" for label in classes]
        if absent := [column for column in columns if column not in self.manifest]:
            raise UserError(f"training.votes needs raters' votes, as in FER+, but no {absent[0]}.")
        votes = self.manifest[columns].iloc[rows].to_numpy(float)
        return votes / votes.sum(1, keepdims=True)
