"""From the arguments of `evaluate` to its experiments, or to a record of given predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from facefold.datasets.dataset import RawData
from facefold.datasets.load import crop, open_source
from facefold.datasets.opening import open_other
from facefold.datasets.predictions import has_codes
from facefold.datasets.store import Dataset
from facefold.errors import UserError
from facefold.evaluation.expanding import arrangements, folder_name
from facefold.evaluation.experiment import Experiment
from facefold.evaluation.finished import bundle_method, framing
from facefold.evaluation.method import check_exists, labelled, load_method
from facefold.evaluation.outside import record_predictions
from facefold.inference.bundle import find_bundle, load_bundle
from facefold.progress import Progress
from facefold.protocols.registry import AS_IS, check_columns
from facefold.records.record import Record
from facefold.settings.params import Study
from facefold.settings.preparation import Preparation, without_detector

_LONGEST_LABEL = 48


@dataclass(frozen=True)
class Request:
    """The data that was asked for. It is cropped only once all else has been checked."""

    sources: list[Any]
    tests: list[Any]
    preparation: dict[str, Any]
    cropped: bool
    test_cropped: bool
    progress: Progress

    def trainings(
        self,
        methods: list[Any],
        settings: list[dict[str, Any]],
        name: str | None,
        protocols: list[Any],
        study: Study,
        validation_only: bool,
    ) -> Iterator[Experiment]:
        for method in methods:
            check_exists(method)
        opened, others = self._open(), self._open_tests()
        loaders = [
            (cache(partial(load_method, method, changes)), changes)
            for method in methods
            for changes in settings
        ]
        for method_for, _ in loaders:
            method_for(all(data.clips for data in opened))
        if len(opened) == 1 and not others:
            check_columns(protocols, opened[0].manifest)
        train, tests = ([crop(data, self.progress) for data in own] for own in (opened, others))
        for method_for, changes in loaders:
            for arrangement in arrangements(train, tests, protocols, method_for):
                method = method_for(arrangement.clips)
                shown = _telling(changes, settings, is_named=bool(name) or method.source is None)
                yield Experiment(
                    folder_name(arrangement.name, name or method.name),
                    labelled(name or method.name, shown),
                    method,
                    *arrangement,
                    study,
                    validation_only,
                )

    def scoring(
        self, model: Any, name: str | None, validation_only: bool, device: str | None
    ) -> Experiment:
        if not isinstance(model, str | PathLike):
            raise UserError("`model` names a bundle; give a model to train as `method`.")
        bundle = load_bundle(find_bundle(Path(model)), device)
        for key, value in framing(bundle).items():
            if self.preparation.get(key, value) != value:
                raise UserError(f"The model needs crops whose {key} is {value}; drop that setting.")
        (opened,) = self._open(framing(bundle), default_detector=bundle.crops.detector)
        labels = opened.manifest["label"].unique()
        bundle_method(bundle, str(model), labels, 1, opened.clips)
        data = crop(opened, self.progress)
        method = bundle_method(bundle, str(model), labels, data.faces.shape[1], data.clips)
        label, study = name or method.name, Study(threads=1)
        experiment = folder_name(data.name, label)
        return Experiment(experiment, label, method, [data], None, [AS_IS], study, validation_only)

    def record(
        self, predictions: Any, name: str | None, protocols: list[Any], folds: int, out: Path
    ) -> Record:
        source = predictions if isinstance(predictions, pd.DataFrame) else Path(predictions)
        if protocols and not isinstance(protocols[0], str):
            raise UserError("Give the predictions a `fold` column in place of a splitter.")
        labels = Preparation.parse({"labels": self.preparation.get("labels")}, "").labels
        names_codes = bool(labels) and has_codes(source)
        if names_codes and isinstance(self.sources[0], Dataset):
            del self.preparation["labels"]
        (opened,) = self._open(optional_labels=names_codes, strict=False)
        data, progress = crop(opened, self.progress), self.progress
        name = name or (source.stem if isinstance(source, Path) else "predictions")
        protocol = protocols[0] if protocols else None
        return record_predictions(data, source, name, protocol, folds, labels, out, progress)

    def _open(self, fixed: Mapping[str, Any] = {}, **options: Any) -> list[RawData | Dataset]:
        if not self.sources:
            raise UserError("Give a data set to evaluate on.")
        loaded = all(isinstance(source, Dataset) for source in [*self.sources, *self.tests])
        if loaded and (self.preparation or self.cropped):
            raise UserError("The data is cropped already; give those settings to facefold.load.")
        if self.test_cropped and all(isinstance(source, Dataset) for source in self.tests):
            raise UserError("--test-cropped needs a path in --test.")
        settings = Preparation.parse({**self._settings(self.cropped), **fixed}, "")
        return [
            source
            if isinstance(source, Dataset)
            else open_source(source, settings, self.cropped, self.progress, **options)
            for source in self.sources
        ]

    def _open_tests(self) -> list[RawData | Dataset]:
        settings = Preparation.parse(self._settings(self.test_cropped), "")
        options = self.test_cropped, self.progress
        opened: list[RawData | Dataset] = []
        for source in self.tests:
            if isinstance(source, Dataset):
                opened.append(source)
            elif isinstance(source, str | PathLike):
                opened.append(open_other(Path(source), settings, *options))
            else:
                opened.append(open_source(source, settings.for_another_set(), *options))
        return opened

    def _settings(self, cropped: bool) -> dict[str, Any]:
        """Where only one side holds face crops, a named detector is for the other."""
        is_for_other = cropped and self.tests and self.cropped != self.test_cropped
        if is_for_other and self.preparation.get("detector") != "none":
            return without_detector(self.preparation)
        return self.preparation


def _telling(
    changes: dict[str, Any], settings: list[dict[str, Any]], is_named: bool
) -> dict[str, Any]:
    """The changes that a label shows: a few made to a recipe, or else those that a grid varies."""
    if not is_named and len(labelled("", changes)) <= _LONGEST_LABEL:
        return changes
    return {key: value for key, value in changes.items() if any(s[key] != value for s in settings)}
