"""Small manifests and features, for tests that need no images."""

import hashlib

import numpy as np
import pandas as pd
import pytest

from facefold.evaluation.gathering import gather
from facefold.evaluation.method import Method
from facefold.evaluation.planning import Inputs, plan_fits
from facefold.evaluation.runner import run_fits
from facefold.models.registry import build_estimator
from facefold.models.subset import Features, Subset
from facefold.records.record import folds_table
from facefold.settings.recipe import Recipe

SVM = Recipe.parse(
    {
        "input": {"descriptor": "hog"},
        "model": {"name": "svm"},
        "search": {"sampler": "grid", "space": {"model.C": [0.01, 0.1, 1, 10]}},
    },
    "",
)
NET = Recipe.parse(
    {
        "input": {"size": 16},
        "model": {"name": "convnet", "args": {"widths": [4, 8]}, "grid": 2},
        "training": {"epochs": 3, "batch": 16, "learning_rate": 0.02},
    },
    "",
)
STILL = {"training.augment": {"mirror": False, "rotation": 0, "zoom": 0, "shift": 0, "light": 0}}


def manifest(people=6, takes=4, labels=("anger", "fear", "happiness")):
    rows = [(f"P{p}", label) for p in range(people) for label in labels for _ in range(takes)]
    table = pd.DataFrame(rows, columns=["subject", "label"])
    ids = [f"s{row}" for row in table.index]
    return table.assign(id=ids, digest=ids, group=table.index, status="ok")


def descriptors(table, noise=1.0, seed=0):
    """Each label has its own direction among 36 values."""
    rng = np.random.default_rng(seed)
    codes = pd.factorize(table["label"])[0]
    return (np.eye(36)[codes] * 2 + rng.normal(0, noise, (len(table), 36))).astype(np.float32)


def images(table, seed=0):
    """Each label has its own brightness."""
    rng = np.random.default_rng(seed)
    level = 40 + 60 * pd.factorize(table["label"])[0].reshape(-1, 1, 1, 1, 1)
    return (level + rng.integers(0, 60, (len(table), 1, 16, 16, 1))).astype(np.uint8)


def inputs(table, values):
    digest = hashlib.sha256(values.tobytes()).hexdigest()
    return Inputs(table, np.arange(len(table)), Features(values), np.empty(0, int), {}, digest)


def method(recipe, template=None):
    source = "toy" if template is None else None
    return Method("toy", build_estimator(recipe, template), False, source, {})


def fits(table, values, recipe, folds, work, seeds=(0,), template=None):
    """With `work` as the cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FACEFOLD_CACHE", str(work))
        return plan_fits(method(recipe, template), inputs(table, values), folds, seeds, threads=1)


def run(table, values, recipe, folds, work, seeds=(0,), workers=1, template=None):
    planned = fits(table, values, recipe, folds, work, seeds, template)
    run_fits(planned, workers)
    results = gather(inputs(table, values), folds, planned)
    results.tables.update(samples=table, folds=folds_table(folds))
    return results


def samples(values, targets):
    labels = tuple(f"class {number}" for number in range(targets.max() + 1))
    return Subset(Features(values), np.arange(len(values)), targets, len(labels), labels=labels)
