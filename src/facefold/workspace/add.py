"""Adding a data set to a workspace, with experiments that suit it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from facefold.datasets import RawData
from facefold.datasets.cropping import natural_size
from facefold.datasets.opening import dataset_name, open_raw
from facefold.errors import UserError
from facefold.faces import load_detector
from facefold.identity.embedding import check_model
from facefold.models.registry import build_estimator
from facefold.progress import Progress
from facefold.protocols.registry import (
    CLUSTER_KFOLD,
    check_protocols,
    default_protocols,
    make_folds,
    named,
)
from facefold.settings.editing import editing_params, put
from facefold.settings.params import NAME, Params, SingleEntry, load_params
from facefold.settings.paths import RAW
from facefold.settings.preparation import DETECTOR_KEYS, Preparation, without_detector
from facefold.settings.recipe import FER_LAYOUTS
from facefold.workspace.copying import import_dataset
from facefold.workspace.plan import recipes_of
from facefold.workspace.upgrade import check_current

_LARGE = 5000  # Samples, beyond which the default SVMs work at `_SMALL_SIDE`.
_SMALL_SIDE = 48


@dataclass(frozen=True)
class Added:
    name: str
    detector: str
    experiments: dict[str, list[str]]  # Each with its protocols.
    has_demo: bool

    def describe(self) -> str:
        lines = [
            f"Added {self.name}.",
            "Faces: " + ("taken as cropped" if self.detector == "none" else self.detector),
            *(f"Experiment {name}: {', '.join(own)}" for name, own in self.experiments.items()),
        ]
        if self.has_demo:
            lines.append("The synthetic demo runs too, until you delete it from params.yaml.")
        return "\n".join([*lines, "Next: dvc repro"])


def add_dataset(
    path: Path,
    *,
    name: str | None,
    methods: Sequence[str],
    protocols: Sequence[str],
    cropped: bool,
    preparation: Mapping[str, Any],
    progress: Progress,
) -> Added:
    params = load_params(Path())
    check_current()
    here = next((key for key in params.datasets if path.resolve() == (RAW / key).resolve()), None)
    stored = params.datasets[here].model_dump() if here and not name else {}
    known = params.datasets.get(name or _plain(dataset_name(path)))
    if known and not cropped:  # Its detector was chosen when it was first added.
        stored |= known.model_dump(include=DETECTOR_KEYS)
    if cropped:
        stored = without_detector(stored)
    opened = open_raw(path, Preparation.parse({**stored, **preparation}, ""), cropped, progress)
    dataset, settings = opened, opened.preparation
    name = name or here or _plain(opened.name) or "faces"
    if not re.fullmatch(NAME, name):
        raise UserError(f"A name takes only letters, digits, - and _; try --name {_plain(name)}.")
    if name != here and name in params.generated:
        raise UserError(f"'{name}' names a generated set here; choose another with --name.")
    if dataset.manifest["label"].nunique() < 2:
        raise UserError(f"{path} has only one class; check its labels, or give a --pattern.")
    if not dataset.movable and not dataset.root.is_relative_to((RAW / name).absolute()):
        # Its copy gets a new table, with new paths and with the codes named.
        settings = settings.model_copy(update={"images": None, "labels": None})
    existing = params.datasets.get(name)
    given = [*preparation, "detector"] if cropped else list(preparation)
    for key in given:
        if existing and getattr(existing, key) != getattr(settings, key):
            raise UserError(f"datasets.{name} has another {key}; edit it in params.yaml.")
    weights = settings.detector_weights
    load_detector(settings.detector, Path(weights) if weights else None)
    check_model(settings.identity_model)

    planned = _experiments(params, name, dataset, methods, protocols)
    rewritten = name != here and import_dataset(dataset, RAW / name, progress)
    with editing_params(Path()) as document:
        if not existing:
            entry = settings.model_dump(exclude_defaults=True) | {"detector": settings.detector}
            put(
                document,
                "datasets",
                name,
                entry | {"layout": "table" if rewritten else dataset.layout},
            )
        for key, entry in reversed(planned.items()):
            put(document, "experiments", key, entry)
    scheduled = {key: entry["protocols"] for key, entry in planned.items()}
    return Added(name, (existing or settings).detector, scheduled, bool(params.generated))


def _experiments(
    params: Params, name: str, dataset: RawData, methods: Sequence[str], protocols: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """The new entries of `experiments`."""
    planned = {}
    for method in dict.fromkeys(methods or _default_methods(dataset)):
        if (key := f"{name}-{method}") in params.every_experiment:
            if methods or protocols:
                raise UserError(f"The experiment {key} exists already; edit it in params.yaml.")
            continue
        entry: dict[str, Any] = {"dataset": name, "method": method}
        ((recipe, _),) = recipes_of(SingleEntry.parse(entry, ""))
        estimator = build_estimator(recipe.resolved(dataset.clips))
        own = list(dict.fromkeys(protocols)) or default_protocols(
            dataset.manifest, cheap=not estimator.validates
        )
        _check_folds(dataset, own)
        planned[key] = {**entry, "protocols": own, "seeds": [0]}
        if not methods and not estimator.validates and _is_large(dataset):
            # Nested, as `dvc exp run -S` reads the dots of a key as levels.
            planned[key]["set"] = {"input": {"size": _SMALL_SIDE}}
    return planned


def _default_methods(dataset: RawData) -> list[str]:
    baselines = ["hog-svm", "lbp-svm"]
    if dataset.layout in FER_LAYOUTS:  # The pretrained weights have learned from these images.
        return [*baselines, "swift"]
    if len(dataset.manifest) <= _LARGE:
        return [*baselines, "swift-svm", "swift-tuned"]
    return [*baselines, "swift-tuned" if dataset.clips else "swift"]


def _plain(name: str) -> str:
    letters = normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", letters.lower()).strip("-")


def _check_folds(dataset: RawData, protocols: Sequence[str]) -> None:
    """Drawing the folds refuses now, not in `dvc repro`, a protocol that cannot run."""
    check_protocols(protocols, 5)
    if {"cross-dataset", "leave-one-dataset-out"}.intersection(protocols):
        raise UserError("Add the sets first, then name them under `cross` in params.yaml.")
    manifest = dataset.manifest.assign(group=np.arange(len(dataset.manifest)))
    for protocol in named(protocols, manifest, 5):
        if protocol != CLUSTER_KFOLD:  # Its folds need the faces.
            make_folds(protocol, manifest)


def _is_large(dataset: RawData) -> bool:
    count = len(dataset.manifest)
    return count > _LARGE and natural_size(dataset, np.arange(count)) > _SMALL_SIDE
