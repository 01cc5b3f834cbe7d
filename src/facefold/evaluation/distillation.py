"""A teacher's probabilities for each fold's training samples. It is asked about no others."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from facefold import cache
from facefold.auditing.checks import check_files
from facefold.datasets.joining import Selection
from facefold.datasets.store import Dataset
from facefold.errors import UserError
from facefold.evaluation.method import Method
from facefold.evaluation.planning import inputs_of, plan_fits
from facefold.evaluation.runner import run_fits
from facefold.evaluation.teachers import FoldTeacher, kept_weights, open_teacher
from facefold.files import atomic
from facefold.inference.bundle import Bundle
from facefold.labels import ordered
from facefold.models.registry import ADAPTER_MODULES, build_estimator
from facefold.models.subset import Features, Subset
from facefold.parallel import map_spans
from facefold.progress import Progress
from facefold.protocols.protocol import Fold
from facefold.records.record import Record
from facefold.settings.recipe import Recipe
from facefold.sources import code_digest

_BATCH = 16
_TASK = "Asking the teacher"
Predict = Callable[[Dataset, np.ndarray], np.ndarray]  # Rows of one data set to probabilities.


def teachers_answers(
    method: Method,
    selection: Selection,
    folds: Sequence[Fold],
    workers: int | None,
    progress: Progress,
) -> list[pd.DataFrame] | None:
    """For each fold: a row for each training sample with a face, a column for each class."""
    if not method.recipe.training.teacher:
        return None
    teacher = open_teacher(method.recipe, selection)
    if isinstance(teacher, Bundle):
        return _of_bundle(teacher, selection, folds, progress)
    if isinstance(teacher, Record):
        return _of_record(teacher, selection, folds, progress)
    if teacher.record and all(teacher.is_kept_within(fold, selection) for fold in folds):
        return _of_record(teacher.record, selection, folds, progress)
    progress.notice("The teacher is fitted within each fold, so that it sees no test sample.")
    return _fitted_within(teacher, method.clips, selection, folds, workers, progress)


def _fitted_within(
    teacher: FoldTeacher,
    clips: bool,
    selection: Selection,
    folds: Sequence[Fold],
    workers: int | None,
    progress: Progress,
) -> list[pd.DataFrame]:
    method = Method("teacher", build_estimator(teacher.recipe), clips, "teacher", {})
    method.estimator.check()
    inputs = inputs_of(selection, selection.tensors(method.recipe.extraction, progress))
    inputs = replace(inputs, probes=inputs.probes[:0], stress={})
    # Without inner folds it learns no validation label, by which the student is judged.
    folds = [replace(fold, test=fold.train, inner=None) for fold in folds]
    taught = teachers_answers(method, selection, folds, workers, progress)
    fits = plan_fits(method, inputs, folds, [teacher.seed], None, progress, taught)
    run_fits(fits, workers, "Fitting the teacher", progress)
    return [
        pd.DataFrame(fit.result().arrays["probabilities"], columns=fit.development.labels)
        for fit in fits
    ]


def _of_bundle(
    bundle: Bundle, selection: Selection, folds: Sequence[Fold], progress: Progress
) -> list[pd.DataFrame]:
    def predict(data: Dataset, rows: np.ndarray) -> np.ndarray:
        def answer(span: slice) -> np.ndarray:
            return bundle.probabilities(data.faces[rows[span]])

        return np.concatenate(list(map_spans(answer, len(rows), _BATCH, _TASK, progress)))

    return _answers(predict, bundle.digest, bundle.labels, selection, folds)


def _of_record(
    record: Record, selection: Selection, folds: Sequence[Fold], progress: Progress
) -> list[pd.DataFrame]:
    if faults := list(check_files(record)):
        raise UserError(f"{record.folder}: {faults[0]}")
    run, weights = record.run, kept_weights(record)
    learned = record.table("samples").iloc[record.folds[0].development]
    labels = ordered(learned.loc[learned["status"] == "ok", "label"].unique())

    def predict(data: Dataset, rows: np.ndarray) -> np.ndarray:
        estimator = build_estimator(Recipe.parse(run["recipe"], record.folder))
        estimator = estimator.with_settings(run["fits"][0]["chosen"])
        shape = _trained_shape(record, data)
        features = Features(data.tensors(estimator.recipe.extraction, shape, progress).values)
        model = estimator.load_weights(weights, Subset(features, rows[:0], rows[:0], len(labels)))
        model.temperature = run["fits"][0]["temperature"]
        return model.predict_proba(features, rows)

    return _answers(predict, [run["key"], run["files"][weights.name]], labels, selection, folds)


def _trained_shape(record: Record, data: Dataset) -> tuple[int, ...]:
    """As `Selection.shape` was for it. What an older record does not say is taken from `data`."""
    shapes = []
    for stated in [record.run["dataset"], *record.run["more_datasets"]]:
        side = stated.get("crop_size", data.faces.shape[2])
        frames = stated["preparation"]["frames"] if stated["clips"] else 1
        shapes.append((frames, side, side, stated.get("channels", data.faces.shape[-1])))
    return tuple(map(min, zip(*shapes, strict=True)))


def _answers(
    predict: Predict, model: object, labels: list[str], selection: Selection, folds: Sequence[Fold]
) -> list[pd.DataFrame]:
    """A finished model answers once for all folds, seeds and students. `model` identifies it."""
    manifest = selection.manifest
    usable = (manifest["status"] == "ok").to_numpy()
    trained = [fold.train[usable[fold.train]] for fold in folds]
    code = [code_digest(__name__), *(code_digest(f"facefold.{name}") for name in ADAPTER_MODULES)]
    answers = np.zeros((len(manifest), len(labels)))
    starts = np.cumsum([0, *map(len, selection.sets)])
    for data, own in selection.by_set(np.unique(np.concatenate(trained))):
        rows = selection.places[own.index] - starts[selection.sets.index(data)]
        folder = cache.entry("teachers", code, model, data.info["faces_digest"], rows.tolist())
        if not folder.exists():
            with atomic(folder) as draft:
                draft.mkdir()
                np.save(draft / "probabilities.npy", predict(data, rows))
        answers[own.index] = np.load(folder / "probabilities.npy")
    return [pd.DataFrame(answers[rows], columns=labels) for rows in trained]
