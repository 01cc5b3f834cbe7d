"""Running an experiment's folds, and gathering their answers into the tables of a record."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.analysis.metrics import NO_ANSWER
from facefold.evaluation.job import Answers, Job
from facefold.evaluation.material import Material
from facefold.evaluation.runner import OnEpoch, run_jobs, threads_for
from facefold.labels import ordered
from facefold.progress import SILENT, Progress
from facefold.protocols.registry import Fold
from facefold.records.record import PROBABILITY, folds_table
from facefold.settings.recipe import Recipe


@dataclass(frozen=True)
class Results:
    tables: dict[str, pd.DataFrame]
    fits: list[dict[str, Any]]
    saliency: dict[str, np.ndarray]  # By label, each scaled to a peak of 1.
    jobs: list[Job]


def run_folds(
    material: Material,
    recipe: Recipe,
    folds: Sequence[Fold],
    seeds: Sequence[int],
    work: Path,
    *,
    threads: int | None = None,
    workers: int | None = None,
    task: str = "Fitting",
    progress: Progress = SILENT,
    on_epoch: OnEpoch = lambda seed, fold, epoch: None,
) -> Results:
    plan = [(seed, fold) for seed in seeds for fold in folds]
    threads = threads or threads_for(len(plan))
    keep = len(folds) == 1 and not recipe.model.is_svm
    jobs = [
        material.job(recipe, fold, seed, threads, work, embed=number == 0, keep_weights=keep)
        for number, (seed, fold) in enumerate(plan)
    ]
    return gather(material, plan, jobs, run_jobs(jobs, workers, task, progress, on_epoch))


def gather(
    material: Material, plan: list[tuple[int, Fold]], jobs: list[Job], answers: list[Answers]
) -> Results:
    """`plan` has each job's seed and fold."""
    folds = [fold for seed, fold in plan if seed == plan[0][0]]
    parts: dict[str, list[pd.DataFrame]] = {"predictions": [], "stress": []}
    trials, curves, fits = [], [], []
    for (seed, fold), job, answer in zip(plan, jobs, answers, strict=True):
        where = {"seed": seed, "fold": fold.name}
        parts["predictions"].append(_predictions(material, fold, job, answer))
        parts["stress"] += _stress(material, fold, job, answer)
        info = dict(answer.info)
        curves += [{**where, **epoch} for epoch in info.pop("curve")]
        for trial in info.pop("trials"):
            settings = trial.pop("settings")
            trials.append({**where, **trial, **settings})
        fits.append({**where, **info})
    tables = {
        "samples": material.manifest,
        "folds": folds_table(folds),
        "predictions": pd.concat(parts["predictions"], ignore_index=True),
        "stress": pd.concat(parts["stress"] or [pd.DataFrame()], ignore_index=True),
        "neighbours": _neighbours(material, folds[0], answers[0]),
        "trials": pd.DataFrame(trials).apply(_one_type),
        "curves": pd.DataFrame(curves),
    }
    return Results(tables, fits, _saliency(jobs, answers), jobs)


def _one_type(column: pd.Series) -> pd.Series:
    """Parquet holds no column of mixed choices."""
    return column.map(str) if column.dtype == object else column


def _predictions(material: Material, fold: Fold, job: Job, answer: Answers) -> pd.DataFrame:
    labels = pd.Index(ordered([*material.manifest["label"].unique(), *job.classes]))
    found, given = material.usable[fold.test], answer.arrays["probabilities"]
    probabilities = np.zeros((len(fold.test), len(labels)))
    probabilities[np.ix_(found, labels.get_indexer(job.classes))] = given
    probabilities[~found] = np.nan
    predicted = np.full(len(fold.test), NO_ANSWER, object)
    predicted[found] = np.array(job.classes, object)[given.argmax(1)]
    return pd.DataFrame(
        {
            "seed": job.seed,
            "fold": fold.name,
            **{name: material.manifest[name].array[fold.test] for name in ("id", "label")},
            "predicted": pd.array(predicted, "str"),
            "temperature": np.where(found, answer.info["temperature"], np.nan),
            **dict(zip(PROBABILITY + labels, probabilities.T, strict=True)),
        }
    )


def _stress(material: Material, fold: Fold, job: Job, answer: Answers) -> list[pd.DataFrame]:
    ids = material.manifest["id"].iloc[material.probed(fold)].to_numpy()
    return [
        pd.DataFrame(
            {
                "seed": job.seed,
                "fold": fold.name,
                "id": ids,
                "condition": condition,
                "predicted": np.array(job.classes)[answer.arrays[f"stress.{condition}"]],
            }
        )
        for condition in (material.test.stress if len(ids) else ())
    ]


def _neighbours(material: Material, fold: Fold, answer: Answers) -> pd.DataFrame:
    """Each sample's most similar one that shows another expression."""
    rows = material.identity_rows(fold)
    labels = pd.factorize(material.manifest["label"].iloc[rows])[0]
    if not labels.any():
        return pd.DataFrame()
    vectors = answer.arrays["embeddings"] - answer.arrays["embeddings"].mean(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    similarity = np.where(labels[:, None] == labels, -np.inf, vectors @ vectors.T)
    return pd.DataFrame({"row": rows, "neighbour": rows[similarity.argmax(1)]})


def _saliency(jobs: Sequence[Job], answers: Sequence[Answers]) -> dict[str, np.ndarray]:
    totals: dict[str, Any] = {}
    for job, answer in zip(jobs, answers, strict=True):
        for label, heat in zip(job.classes, answer.arrays.get("saliency", ()), strict=False):
            totals[label] = totals.get(label, 0) + heat
    return {label: heat / heat.max() for label, heat in totals.items() if heat.max() > 0}
