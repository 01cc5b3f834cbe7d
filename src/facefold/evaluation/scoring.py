"""Scoring a finished bundle on a data set, with the records and views of any other result."""

import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from facefold.cache import cache_folder
from facefold.datasets.opening import open_raw
from facefold.errors import UserError
from facefold.evaluation.cached import prepared
from facefold.evaluation.experiment import Experiment
from facefold.evaluation.job import Job
from facefold.evaluation.material import Material
from facefold.evaluation.results import Results, gather
from facefold.evaluation.tuning import Fit
from facefold.files import value_digest
from facefold.inference.bundle import Bundle, find_bundle, load_bundle, was_trained_on
from facefold.labels import ordered
from facefold.models.bundle import BundleClassifier
from facefold.models.subset import Subset
from facefold.progress import Progress
from facefold.protocols.registry import AS_IS, Fold, make_folds, without_test
from facefold.records.record import SEEN, Record, folds_table
from facefold.settings.params import Study
from facefold.settings.paths import workspace_root
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import Recipe
from facefold.sources import code_digest
from facefold.tracking import Tracker


def score_bundle(
    path: Path,
    model: Path,
    preparation: Mapping[str, Any],
    *,
    cropped: bool,
    validation_only: bool,
    out: Path,
    progress: Progress,
) -> list[Record]:
    bundle = load_bundle(folder := find_bundle(model))
    crops = bundle.crops
    framing = {"size": crops.size, "align": crops.align}
    framing |= {"frames": crops.frames} if crops.frames > 1 else {}
    opened = open_raw(path, Preparation.parse({**preparation, **framing}, ""), cropped, progress)
    unstated = "detector" not in preparation and opened.preparation.detector != "none"
    if unstated and crops.detector not in (None, "none"):
        own = opened.preparation.model_copy(update={"detector": crops.detector})
        opened = replace(opened, preparation=own)
    labels = set(opened.manifest["label"])
    if len(shared := ordered(labels.intersection(bundle.labels))) < 2:
        raise UserError(
            f"The model knows {', '.join(bundle.labels)}, but {opened.name} has "
            f"{', '.join(ordered(labels))}; they need two labels in common."
        )
    # The input is the crops as they are: the bundle does its own preprocessing.
    crops_only = {"size": crops.size, "frames": opened.preparation.frames, "grey": False}
    recipe = Recipe.parse(
        {"input": crops_only, "classes": None if labels == set(shared) else shared}, ""
    )
    data = prepared(opened, recipe.extraction, progress)

    label = bundle.description.name
    name = re.sub(r"[^\w-]+", "-", f"{data.name}-{label}")
    study = Study(seeds=[0], threads=1).model_copy(update={"protocols": [AS_IS]})
    scoring = _Scoring(
        name, label, label, recipe, study, data, None, validation_only, bundle=bundle, folder=folder
    )
    suffix = value_digest(
        [data.faces.info["faces_digest"], data.raw, bundle.digest, validation_only]
    )
    tracker = Tracker(workspace_root(), progress)
    records = scoring.run(out / f"{name}-{suffix[:6]}", cache_folder(), 1, tracker.watch, progress)
    tracker.sync(records)
    return records


@dataclass(frozen=True)
class _Scoring(Experiment):
    _: KW_ONLY
    bundle: Bundle
    folder: Path

    def _code(self) -> dict[str, Any]:
        return {"facefold": code_digest(__name__), "weights": self.bundle.digest}

    def _folds(self, protocol: str, manifest: pd.DataFrame) -> list[Fold]:
        (fold,) = make_folds(protocol, manifest)
        if self.validation_only and not len(fold.validation):
            raise UserError("--validation-only needs a data set with an official validation split.")
        return [without_test(fold) if self.validation_only else fold]

    def _stated_recipe(self) -> dict[str, Any]:
        description = asdict(self.bundle.description)
        return {
            "classes": self.recipe.classes,
            "model": {"name": self.label, "bundle": self.bundle.digest},
            "input": description["preprocessing"],
            "search": {"sampler": "none", "space": {}},
        }

    def _results(self, material: Material, folds: list[Fold], *unused: Any) -> Results:
        (fold,), labels = folds, self.bundle.labels
        # The views of a model's features look at the tested samples, as there are no others.
        shown = replace(fold, train=fold.test, validation=fold.test[:0])
        with TemporaryDirectory() as work:
            job = material.job(self.recipe, shown, 0, 1, Path(work), embed=True, keep_weights=False)
            own = job.development
            targets = pd.Index(labels).get_indexer(np.array(job.classes)[own.targets])
            samples = Subset(own.features, own.rows, targets, len(labels))
            job = replace(job, classes=labels, development=samples, training_count=0)
            job = _BundleJob(**vars(job), bundle=self.bundle)
            results = gather(material, [(0, shown)], [job], [job.run()])
        results.tables["folds"] = folds_table(folds)
        if (seen := was_trained_on(self.folder, material.manifest["digest"])) is not None:
            results.tables["samples"] = material.manifest.assign(**{SEEN: seen})
        return results


@dataclass(frozen=True)
class _BundleJob(Job):
    bundle: Bundle

    def own_threads(self) -> AbstractContextManager[None]:
        return nullcontext()

    def fit(self) -> Fit:
        temperature = self.bundle.description.temperature
        return Fit(BundleClassifier(self.bundle), temperature, {}, [], device="cpu (ONNX Runtime)")
