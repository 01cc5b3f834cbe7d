"""Older records, in today's form. Their files are never changed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from facefold.files import value_digest, weights_digest
from facefold.models.acting import acting_settings
from facefold.models.network import NetworkEstimator
from facefold.models.svm import LIBSVM_LIMIT, PROBLEMS, SVM
from facefold.settings.recipe import Recipe
from facefold.sources import imported


def from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """The recipe and the code stay, as the record's keys are hashes of them."""
    added: dict[str, Any] = {"made": "bundle", "settings": {"model.name": run["method"]}}
    if run["protocol"] != "as-is":
        recipe = Recipe.parse(run["recipe"], "its recipe")
        is_svm = recipe.model.name == "svm" and not recipe.model.class_
        estimator = (SVM if is_svm else NetworkEstimator)(recipe)
        added = {"made": "trained", "settings": acting_settings(estimator, run["dataset"]["clips"])}
        # The size of the training set decided, with its test rows. The audit is of the tested set.
        if is_svm and not run["test_dataset"]:
            solver = "primal" if run["audit"]["samples"] > LIBSVM_LIMIT else "libsvm"
            ran = {"solver": solver, **PROBLEMS[solver]}
            added["fits"] = [{**fit, "ran": ran} for fit in run["fits"]]
    if _has_unstated_weights(run) and run["tells"] != "invalid: copies on both sides":
        added["tells"] = "training data not at hand"
        added["reasons"] = ["The starting weights do not say what they were trained on."]
    return {
        **run,
        "reasons": [],
        **added,
        "fold_names": list(run["metrics"]["folds"]),
        "more_datasets": [],
        "command": None,
        "git_dirty": None,
    }


def samples_from_format_1(run: Any, samples: pd.DataFrame) -> pd.DataFrame:
    return (
        samples.assign(**{"weights.overlap": "unstated"}) if _has_unstated_weights(run) else samples
    )


def _has_unstated_weights(run: Any) -> bool:
    """Weights for facefold's own networks can only have come from some other record."""
    model = run["recipe"]["model"]
    return bool(model.get("weights")) and model["name"] in ("convnet", "swiftnet")


def changed_files(run: Any) -> Iterator[str]:
    """Format 1 has one hash of the weights, and one of the text of the user's network."""
    code, model = run["code"], run["recipe"]["model"]
    weights = model.get("weights")
    if weights and Path(weights).exists() and weights_digest(weights) != code["weights"]:
        yield weights
    if code.get("network") and (modules := imported(model["class"].partition(":")[0], Path())):
        texts = {name: path.read_text("utf-8") for name, path in modules.items()}
        if value_digest(texts) != code["network"]:
            yield model["class"]
