"""What MLflow shows of a record: params, tags and metrics."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from facefold.files import value_digest
from facefold.records.run import DataInfo, FitInfo, Head, data_roles, data_sets
from facefold.tracking import naming

if TYPE_CHECKING:
    from facefold.records.record import Record

Point = tuple[str, float, int]  # Key, value and step.

_STEPS = {"curves": "epoch", "trials": "trial"}
_OVERALL = ("accuracy", "macro_f1", "n", "weighted_f1", "mean_class_accuracy")


def safe(name: str) -> str:
    """Any text as part of a key. A hash keeps apart the names that had to change."""
    plain = re.sub(r"[^\w -]", "_", name)[:60]
    return name if plain == name and name else f"{plain}-{value_digest(name)[:6]}"


def dotted(setting: str) -> str:
    return ".".join(map(safe, setting.split(".")))


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        key = prefix + safe(name)
        flat |= flatten(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
    return flat


def roles(head: Head) -> dict[str, DataInfo]:
    return dict(zip(data_roles(head), data_sets(head), strict=True))


def is_invalid(head: Head) -> bool:
    from facefold.analysis.leaks import INVALID

    return head["tells"] == INVALID


def experiment_tags(head: Head) -> dict[str, Any]:
    tags = {
        "synthetic": naming.is_synthetic(head),
        "made": head["made"],
        "git": naming.git_state(head),
        "mlflow.source.name": "facefold",
        "mlflow.source.git.commit": head["git_commit"],
        "mlflow.source.git.dirty": head["git_dirty"],
        "dvc.experiment": head["dvc_experiment"],
    }
    for role, data in roles(head).items():
        tags[f"{role}.raw_digest"] = data["raw_digest"]
        tags[f"{role}.faces_digest"] = data["faces_digest"]
        tags[f"{role}.features_digest"] = data["features_digest"]
    return tags


def protocol_tags(head: Head) -> dict[str, Any]:
    return {
        **experiment_tags(head),
        "tells": head["tells"],
        "invalid": is_invalid(head),
        "platform": head["platform"],
        **flatten({"versions": head["versions"], "code": head["code"]}),
    }


def params(head: Head) -> dict[str, Any]:
    """What all protocols of an experiment share, and is known before any fit."""
    from facefold.analysis.settings import stated

    # A param never changes, so one that the fits decide has to wait for them.
    known = {key: value for key, value in stated(head).items() if value != "auto"}
    return {
        "experiment": head["experiment"],
        "method": head["method"],
        "scored": head["scored"],
        **{role: data["name"] for role, data in roles(head).items()},
        **{dotted(key): value for key, value in known.items() if key != "folds"},
    }


def applied_params(record: "Record") -> dict[str, Any]:
    """Every setting that acted, with the searched ones as they were chosen."""
    from facefold.analysis.settings import applied

    return {dotted(key): value for key, value in applied(record).items()}


def chosen_params(head: Head, fits: Sequence[FitInfo]) -> dict[str, Any]:
    return {
        seeded(head, fit["seed"], f"chosen.{dotted(key)}"): value
        for fit in fits
        for key, value in fit["chosen"].items()
    }


def scores(record: "Record") -> dict[str, float]:
    """The figures that repeat when the predictions do; so no times."""
    metrics = record.metrics
    groups = ("interval", "leak_free", "over_folds", "calibration", "identity")
    figures = {
        **{key: metrics[key] for key in (*_OVERALL, "class_accuracy_deviation")},
        **columns(record),
        "uar": metrics["mean_class_accuracy"],
        "unanswered_samples": len(metrics["missing"]),
        **flatten({group: metrics[group] for group in groups}),
        **{f"stress/{safe(name)}": row["accuracy"] for name, row in metrics["stress"].items()},
        **{
            f"{key}/{safe(label)}": row[key]
            for label, row in metrics["classes"].items()
            for key in ("precision", "recall", "f1")
        },
    }
    return {key: value for key, value in figures.items() if isinstance(value, int | float)}


def columns(record: "Record") -> dict[str, float]:
    """A protocol's scores in the comparison, rounded to be read."""
    prefix = safe(record.run["protocol"])
    if is_invalid(record.run):
        prefix = f"invalid.{prefix}"
    names = {"accuracy": "accuracy", "uar": "mean_class_accuracy", "macro_f1": "macro_f1"}
    return {f"{prefix}.{name}": round(record.metrics[key], 4) for name, key in names.items()}


def fold_scores(record: "Record", fold: str) -> dict[str, float]:
    return record.metrics["folds"][fold]


def fits_by_fold(record: "Record") -> dict[str, list[FitInfo]]:
    fits: dict[str, list[FitInfo]] = {name: [] for name in record.run["fold_names"]}
    for fit in record.run["fits"]:
        fits[fit["fold"]].append(fit)
    return fits


def times(fits: Sequence[FitInfo]) -> dict[str, float]:
    return {
        "fit_seconds": sum(fit["fit_seconds"] for fit in fits),
        "predict_seconds": sum(fit["predict_seconds"] for fit in fits),
    }


def seeded(head: Head, seed: int, key: str) -> str:
    return f"{key} seed {seed}" if len(head["seeds"]) > 1 else key


def points(head: Head, seed: int, table: str, row: Mapping[Any, Any]) -> Iterator[Point]:
    """The numbers in one row of the curves or the trials."""
    step = _STEPS[table]
    for name, value in row.items():
        is_number = isinstance(value, int | float) and not math.isnan(value)
        if is_number and name not in ("seed", "fold", step):
            yield seeded(head, seed, f"{table}/{dotted(name)}"), value, row[step]


def series(record: "Record") -> dict[str, list[Point]]:
    """Curves and trials, by fold."""
    found: dict[str, list[Point]] = {name: [] for name in record.run["fold_names"]}
    for table in _STEPS:
        for row in record.table(table).to_dict("records"):
            found[row["fold"]] += points(record.run, row["seed"], table, row)
    return found
