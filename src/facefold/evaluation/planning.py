"""From a method and a protocol's folds to fits, each under the key that it is kept by."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from facefold import cache
from facefold.datasets.centring import centred
from facefold.datasets.joining import Selection
from facefold.datasets.tensors import Tensors, concatenate
from facefold.errors import UserError, suggest
from facefold.evaluation.fit import Fit, TestRows
from facefold.evaluation.method import Method
from facefold.evaluation.runner import device_for
from facefold.labels import ordered
from facefold.models.acting import taken_settings
from facefold.models.soft_labels import with_teacher
from facefold.models.subset import Features, Subset
from facefold.progress import SILENT, Progress
from facefold.protocols.protocol import Fold
from facefold.protocols.references import REFERENCE
from facefold.settings.samplers import SAMPLERS

_COMPARED, _COMPARED_A_SUBJECT = 1000, 50


@dataclass(frozen=True)
class Inputs:
    """Row i of `manifest` is row `places[i]` of `features`. `digest` identifies their values."""

    manifest: pd.DataFrame
    places: np.ndarray
    features: Features
    probes: np.ndarray  # Sorted rows of `features`, which `stress` holds under each condition.
    stress: dict[str, Features]
    digest: str

    @cached_property
    def usable(self) -> np.ndarray:
        return (self.manifest["status"] == "ok").to_numpy()

    def with_face(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.usable[rows]]

    def probed(self, fold: Fold) -> np.ndarray:
        rows = np.unique(self.with_face(fold.test))
        return rows[np.isin(self.places[rows], self.probes)]


def inputs_of(selection: Selection, tensors: Sequence[Tensors]) -> Inputs:
    joint = concatenate(tensors)
    if REFERENCE in selection.manifest:
        joint = centred(joint, selection)
    stress = {condition: Features(values) for condition, values in joint.stress.items()}
    features, digest = Features(joint.values), joint.info["digest"]
    return Inputs(selection.manifest, selection.places, features, joint.probes, stress, digest)


def default_threads(folds: int) -> int:
    """Threads a fit. Results depend on it, so it must not depend on the workers or the seeds."""
    return max(1, cpu_count() // folds)


def plan_fits(
    method: Method,
    inputs: Inputs,
    folds: Sequence[Fold],
    seeds: Sequence[int],
    threads: int | None = None,
    progress: Progress = SILENT,
    taught: Sequence[pd.DataFrame] | None = None,
) -> list[Fit]:
    """One fit for each fold under the first seed, then under the second, and so on.

    `taught` are a teacher's probabilities for each fold's training samples.
    """
    estimator = method.estimator.for_size(max(len(fold.learned) for fold in folds))
    device = device_for(estimator, progress)
    # The default number of threads follows the machine, so it is recorded but not in the key.
    code = dict(method.code)
    sampler = code.pop("sampler", None)  # Searches share their trials, whatever their samplers.
    setting = [inputs.digest, code, method.libraries, device, threads]
    search = {key: value for key, value in method.settings.items() if key.startswith("search.")}
    if "search.trials" in search:
        named = SAMPLERS[method.recipe.search.sampler]
        search |= {"sampler": sampler, "args": named.args}
        search |= {library: version(library) for library in named.libraries}
    # The order of a search's settings decides which of two equal trials comes first.
    recipe = [taken_settings(estimator), search, list(search.get("search.space", ()))]

    fits: dict[int, list[Fit]] = {seed: [] for seed in seeds}
    for number, fold in enumerate(folds):
        # The views of a finished model look at the tested samples, as there are no others.
        shown = Fold(fold.name, fold.test[:0], fold.test, fold.test) if estimator.labels else fold
        rows = inputs.with_face(shown.development)
        development = _subset(method, inputs, rows)
        if taught:
            answers, training = taught[number], method.recipe.training
            development = with_teacher(development, answers.to_numpy(), list(answers), training)
        training_count = len(inputs.with_face(shown.train))
        inner = None if shown.inner is None else shown.inner[inputs.usable[shown.development]]
        test = TestRows(
            inputs.features,
            inputs.places[inputs.with_face(fold.test)],
            inputs.stress,
            np.searchsorted(inputs.probes, inputs.places[inputs.probed(fold)]),
        )
        compared = _compared(inputs.manifest.iloc[rows]) if number == 0 else rows[:0]
        keeps_weights = len(folds) == 1 and estimator.validates

        learning = [development.rows, development.targets, development.votes]
        data = [_digest(*learning, *development.columns.values()), development.labels]
        asking = [_digest(inner, test.rows, test.stress_rows, compared), keeps_weights]
        for seed in seeds:
            trial_key = [setting, data, training_count, seed]
            folder = cache.entry("fits", trial_key, recipe, asking)
            fits[seed].append(
                Fit(
                    estimator,
                    seed,
                    fold.name,
                    development,
                    training_count,
                    inner,
                    test,
                    compared,
                    keeps_weights,
                    threads or default_threads(len(folds)),
                    device,
                    folder,
                    cache.cache_folder() / "unfinished" / folder.name,
                    cache.entry("trials", trial_key),
                )
            )
    return [fit for own in fits.values() for fit in own]


def _subset(method: Method, inputs: Inputs, rows: np.ndarray) -> Subset:
    manifest, training = inputs.manifest.iloc[rows], method.recipe.training
    labels = method.estimator.labels or ordered(manifest["label"].unique())
    return Subset(
        inputs.features,
        inputs.places[rows],
        pd.Index(labels).get_indexer(manifest["label"]),
        len(labels),
        _soft_labels(manifest, labels) if training.votes else None,
        {name: _codes(manifest, name) for name in training.columns},
        tuple(labels),
    )


def _soft_labels(manifest: pd.DataFrame, labels: list[str]) -> np.ndarray:
    columns = [f"votes.{label}" for label in labels]
    if absent := [column for column in columns if column not in manifest]:
        raise UserError(f"training.votes needs raters' votes, as in FER+, but no {absent[0]}.")
    votes = manifest[columns].to_numpy(float)
    return votes / votes.sum(1, keepdims=True)


def _codes(manifest: pd.DataFrame, column: str) -> np.ndarray:
    if column not in manifest:
        cure = suggest(column, manifest.columns)
        raise UserError(f"training.columns: the data has no column '{column}'; {cure}")
    return pd.factorize(manifest[column].fillna(""), sort=True)[0]


def _compared(manifest: pd.DataFrame) -> np.ndarray:
    """Places of the samples on which to ask whether the features tell subjects apart: whole
    subjects, as the question needs several images of each."""
    if "subject" not in manifest:
        return np.empty(0, int)
    known = manifest.reset_index(drop=True).dropna(subset="subject").drop_duplicates("group")
    if known["subject"].nunique() < 2:
        return np.empty(0, int)
    known = known.sample(frac=1, random_state=0).groupby("subject").head(_COMPARED_A_SUBJECT)
    return known.sort_values("subject", kind="stable").index.to_numpy()[:_COMPARED]


def _digest(*arrays: Any) -> list[str | None]:
    return [
        None if array is None else hashlib.sha256(np.asarray(array, float).tobytes()).hexdigest()
        for array in arrays
    ]
