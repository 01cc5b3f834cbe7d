"""The model that an experiment exports, and whether a record scored that very model."""

import shutil
from dataclasses import dataclass

import numpy as np

from facefold.auditing.checks import check_files
from facefold.datasets.joining import Selection
from facefold.errors import UserError
from facefold.evaluation.distillation import teachers_answers
from facefold.evaluation.experiment import Experiment
from facefold.evaluation.fit import Fit
from facefold.evaluation.planning import inputs_of, plan_fits
from facefold.evaluation.provenance import library_versions
from facefold.evaluation.teachers import kept_weights
from facefold.evaluation.tuning import Tuned
from facefold.evaluation.weights import TrainedOn, starting_data, trained_on
from facefold.inference.bundle import fingerprints
from facefold.progress import Progress
from facefold.protocols.registry import CROSS_DATASET, make_folds
from facefold.records.record import NO_ANSWER, PROBABILITY, Record


@dataclass(frozen=True)
class FinalModel:
    selection: Selection
    fit: Fit
    tuned: Tuned
    seen: np.ndarray  # The fingerprints of all that it has learned from.
    trained_on: list[TrainedOn]
    scored_by: Record | None  # The record whose predictions are this model's.

    @property
    def versions(self) -> dict[str, str]:
        return self.scored_by.run["versions"] if self.scored_by else library_versions()


def final_model(experiment: Experiment, records: list[Record], progress: Progress) -> FinalModel:
    """A separate or official test set stays unseen. Any other set is all used."""
    selection, method = experiment.selection(progress), experiment.method
    manifest = selection.manifest
    fixed = None  # The protocol whose test set stays unseen.
    if experiment.test:
        fixed = CROSS_DATASET
    elif "split" in manifest:
        fixed = "holdout"
    record = next((record for record in records if record.run["protocol"] == fixed), None)
    if record:
        fold, threads = record.folds[0], record.run["threads"]
    elif fixed:
        fold, threads = make_folds(fixed, manifest)[0], None
    else:
        fold, threads = make_folds(CROSS_DATASET, manifest.assign(split="train"))[0], None
    tensors = selection.tensors(method.recipe.extraction, progress)
    inputs = inputs_of(selection, tensors)
    is_kept = record is not None and kept_weights(record).name in record.run["files"]
    taught = None if is_kept else teachers_answers(method, selection, [fold], None, progress)
    (fit,) = plan_fits(method, inputs, [fold], experiment.study.seeds, threads, progress, taught)
    tuned = _kept(fit, record) if record and is_kept else _fitted(fit, progress)

    changed = []
    if tensors[0].info["digest"] != records[0].run["dataset"]["features_digest"]:
        changed.append("features")
    if record and not _repeats(fit, tuned, record):
        changed.append("predictions")
        record = None
    if changed:
        progress.notice(
            f"The model's {' and '.join(changed)} are no longer those that were evaluated, as "
            "facefold, a library or the machine has changed. Evaluate again for figures of this "
            "very model."
        )
    inherited = starting_data(method.recipe, selection)
    own = fingerprints(manifest["digest"].iloc[fold.learned])
    seen = np.concatenate([own, *(part.seen for part in inherited)])
    data = [*trained_on(selection, fold.development), *inherited]
    return FinalModel(selection, fit, tuned, seen, data, record)


def _fitted(fit: Fit, progress: Progress) -> Tuned:
    progress.notice(f"Fitting the final model on {len(fit.development):,} samples.")
    fit.estimator.prepare(fit.development.features)
    with fit.limit_pools(), fit.estimator.limit_threads(fit.threads):
        tuned = fit.tune()
    shutil.rmtree(fit.unfinished, ignore_errors=True)
    return tuned


def _kept(fit: Fit, record: Record) -> Tuned:
    """The very network that was scored, from the weights in its record."""
    if faults := list(check_files(record)):
        raise UserError(f"{record.folder}: {faults[0]}")
    stated = record.run["fits"][0]
    model = fit.estimator.with_settings(stated["chosen"])
    model = model.load_weights(kept_weights(record), fit.development)
    model.temperature = stated["temperature"]
    return Tuned(model, stated["chosen"], [])


def _repeats(fit: Fit, tuned: Tuned, record: Record) -> bool:
    """Whether the model's probabilities for the test samples are the record's."""
    answers = record.answers
    answers = answers[(answers["seed"] == fit.seed) & (answers["predicted"] != NO_ANSWER)]
    recorded = answers[[PROBABILITY + label for label in fit.development.labels]].to_numpy()
    given = fit.probabilities(tuned.model)
    # Older records were scored in bfloat16, and a frozen backbone still runs in 16 bits.
    tolerance = 0.05 if "float16" in fit.device + record.run["device"] else 1e-3
    return given.shape == recorded.shape and np.allclose(given, recorded, atol=tolerance)
