"""One method on some data, giving a record for each protocol."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from facefold.datasets.joining import Selection, select
from facefold.datasets.store import Dataset
from facefold.devices import computing_on, device_choice
from facefold.errors import UserError
from facefold.evaluation.command import reproducing_command
from facefold.evaluation.distillation import teachers_answers
from facefold.evaluation.gathering import gather
from facefold.evaluation.method import Method
from facefold.evaluation.planning import inputs_of, plan_fits
from facefold.evaluation.recording import make_head, score_and_write
from facefold.evaluation.runner import run_fits
from facefold.evaluation.weights import stamped, starting_data, trained_on, with_weights_columns
from facefold.features.extract import has_network
from facefold.progress import Progress
from facefold.protocols.protocol import Fold
from facefold.protocols.references import REFERENCE, draw_references, without_references
from facefold.protocols.registry import CLUSTER_KFOLD, make_folds, named
from facefold.records.record import SEEN, Record
from facefold.settings.params import Study
from facefold.settings.recipe import FER_LAYOUTS
from facefold.tracking import Tracker


@dataclass(frozen=True)
class Experiment:
    name: str
    label: str  # The method, told apart from its variants.
    method: Method
    train: Sequence[Dataset]
    test: Dataset | None
    protocols: Sequence[Any]  # Names, or scikit-learn splitters.
    study: Study = field(default_factory=Study)  # Its seeds, folds and means.
    validation_only: bool = False
    stage: str | None = None  # The DVC stage that runs it, if one does.

    @property
    def sets(self) -> list[Dataset]:
        return [*self.train, self.test] if self.test else list(self.train)

    @property
    def can_use_gpu(self) -> bool:
        estimator = self.method.estimator
        return bool(estimator.devices or estimator.labels) or has_network(
            estimator.recipe.extraction
        )

    def run(self, target: Path, tracker: Tracker | None, progress: Progress) -> list[Record]:
        with computing_on(self.study.device):
            return self._run(target, tracker, progress)

    def _run(self, target: Path, tracker: Tracker | None, progress: Progress) -> list[Record]:
        selection = self.selection(progress)
        # Every protocol is checked before any is trained.
        protocols = named(self.protocols, selection.manifest, self.study.folds)
        plans = self._plans(protocols, selection, progress)
        protocols = {name: protocols[name] for name in plans}
        tensors = selection.tensors(self.method.recipe.extraction, progress)
        inputs = inputs_of(selection, tensors)
        records = []
        with tracker or nullcontext():  # So that no protocol waits for MLflow.
            for protocol, (selection, folds) in plans.items():
                study = self.study
                taught = teachers_answers(self.method, selection, folds, study.workers, progress)
                fits = plan_fits(
                    self.method, inputs, folds, study.seeds, study.threads, progress, taught
                )
                stated = self._stated(protocol, protocols, fits[0].threads)
                head = make_head(stated, selection, tensors, folds)
                watch = tracker.watch(head) if tracker else nullcontext(lambda *epoch: None)
                with watch as on_epoch:
                    run_fits(fits, study.workers, f"{self.label}, {protocol}", progress, on_epoch)
                    gathered = gather(inputs, folds, fits)
                    weights = self._weights(gathered.weights, selection, folds[0])
                    folder = target / protocol
                    record = score_and_write(
                        folder, head, selection, folds, gathered, weights, progress
                    )
                record.experiment = self
                records.append(record)
                if tracker:
                    tracker.add(record)
        return records

    def selection(self, progress: Progress, clustered: bool = False) -> Selection:
        """Its samples, marked where the model has seen them before any fit."""
        recipe, estimator = self.method.recipe, self.method.estimator
        selection = select(self.train, self.test, recipe.classes, progress)
        if clustered:
            selection = selection.with_clusters(progress)
        if recipe.centre_on:
            marks = {REFERENCE: draw_references(selection.manifest, recipe.centre_on)}
            selection = replace(selection, manifest=selection.manifest.assign(**marks))
        if not estimator.labels:
            return with_weights_columns(selection, starting_data(recipe, selection))
        seen = estimator.template.was_trained_on(selection.manifest["digest"])
        if seen is None:
            return selection
        return replace(selection, manifest=selection.manifest.assign(**{SEEN: seen}))

    def _plans(
        self, protocols: dict[str, Any], selection: Selection, progress: Progress
    ) -> dict[str, tuple[Selection, list[Fold]]]:
        """Only the faces show whether cluster-kfold can run, so it gives way to any others."""
        plans = {}
        for name, protocol in protocols.items():
            own = self.selection(progress, clustered=True) if name == CLUSTER_KFOLD else selection
            try:
                plans[name] = own, self._folds(protocol, own)
            except UserError as error:
                if name != CLUSTER_KFOLD or len(protocols) == 1:
                    raise
                progress.notice(f"{self.label}: {name} is left out. {error}")
        return plans

    def _folds(self, protocol: Any, selection: Selection) -> list[Fold]:
        folds = make_folds(protocol, selection.manifest, self.study.folds)
        if self.method.recipe.starts_from_ferplus:
            _refuse_testing_on_fer(protocol, selection)
        if self.validation_only:
            if not all(len(fold.validation) for fold in folds):
                raise UserError(
                    "--validation-only needs a data set with an official validation split."
                )
            folds = [fold.without_test() for fold in folds]
        return without_references(folds, selection.manifest)

    def _stated(self, protocol: str, protocols: dict[str, Any], threads: int) -> dict[str, Any]:
        method, study = self.method, self.study
        command = None
        if isinstance(protocols[protocol], str):
            command = reproducing_command(self, protocol, threads)
        return {
            "experiment": self.name,
            "method": method.name,
            "label": self.label,
            "made": "bundle" if method.estimator.labels else "trained",
            "recipe": method.recipe.model_dump(),
            "settings": method.settings,
            "seeds": study.seeds,
            "folds": study.folds,
            "scored": "validation" if self.validation_only else "test",
            "protocol": protocol,
            "protocols": list(protocols),
            "command": command,
            "threads": threads,
            "code": method.code,
        }

    def _weights(
        self, files: dict[int, Path], selection: Selection, fold: Fold
    ) -> dict[str, bytes]:
        if not files:
            return {}
        data = starting_data(self.method.recipe, selection)
        data += trained_on(selection, fold.development)
        return {f"weights-{seed}.safetensors": stamped(file, data) for seed, file in files.items()}


def refuse_idle_device(experiments: Sequence[Experiment], device: str | None) -> None:
    wants_gpu = device is not None and device_choice(device).insists_on_gpu
    if wants_gpu and not any(each.can_use_gpu for each in experiments):
        raise UserError(
            f"The device {device} has no effect on {experiments[0].label}, which runs on the CPU; "
            "remove it."
        )


def _refuse_testing_on_fer(protocol: Any, selection: Selection) -> None:
    tested = selection.sets[-1:] if selection.has_test_set else selection.sets
    official = protocol == "holdout" and "split" in selection.manifest
    if not official and any(data.info["layout"] in FER_LAYOUTS for data in tested):
        raise UserError(
            "The starting weights were trained on FER-2013's training images, which "
            f"{protocol} would test them on; use holdout with the official split."
        )
