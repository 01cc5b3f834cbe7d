"""Blending a teacher's probabilities into the labels that a student learns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facefold.errors import UserError
from facefold.models.subset import Subset
from facefold.settings.training import Training


def with_teacher(
    samples: Subset, answers: np.ndarray, classes: Sequence[str], training: Training
) -> Subset:
    """`answers` are the teacher's probabilities of its `classes`, for the first of `samples`.

    Classes are matched by name. A sample of a class that the teacher lacks keeps its label.
    """
    shared = [number for number, name in enumerate(samples.labels) if name in classes]
    if len(shared) < 2:
        raise UserError(
            f"The teacher knows {', '.join(classes)}, but the data has "
            f"{', '.join(samples.labels)}; they need two classes in common."
        )
    answers = answers[:, [classes.index(samples.labels[number]) for number in shared]]
    logs = np.log(answers.clip(1e-30)) / training.teacher_temperature
    odds = np.exp(logs - logs.max(1, keepdims=True))
    taught = np.zeros((len(answers), samples.classes))
    taught[:, shared] = odds / odds.sum(1, keepdims=True)

    soft = (
        np.eye(samples.classes)[samples.targets] if samples.votes is None else samples.votes.copy()
    )
    rows = np.flatnonzero(np.isin(samples.targets[: len(answers)], shared))
    soft[rows] += training.teacher_share * (taught[rows] - soft[rows])
    return replace(samples, votes=soft)
