"""What MLflow shows of a record: names, params, tags, metrics and files. Never a face."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from facefold.files import value_digest

if TYPE_CHECKING:
    from facefold.records.record import Record

Head = Mapping[str, Any]  # A record's run.json, or the part of it that is known before training.
Point = tuple[str, float, int]  # Key, value and step.

_STEPS = {"curves": "epoch", "trials": "trial"}
_MAIN = ("accuracy", "macro_f1")
_OVERALL = (*_MAIN, "n", "weighted_f1", "mean_class_accuracy", "class_accuracy_deviation")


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


def data_sets(head: Head) -> dict[str, Any]:
    return {role: head[role] for role in ("dataset", "test_dataset") if head[role]}


def is_invalid(head: Head) -> bool:
    from facefold.analysis.leaks import INVALID

    return head["tells"] == INVALID


def experiment_name(head: Head) -> str:
    sets = " to ".join(data["name"] for data in data_sets(head).values())
    marks = ["synthetic"] if experiment_tags(head)["synthetic"] else []
    marks += ["validation only"] if head["scored"] == "validation" else []
    name = f"{sets} ({', '.join(marks)})" if marks else sets
    return ": ".join(filter(None, [head.get("dvc_experiment"), name, head["label"]]))


def experiment_tags(head: Head) -> dict[str, Any]:
    sets = data_sets(head)
    return {
        "synthetic": any(data["synthetic"] for data in sets.values()),
        "mlflow.source.name": "facefold",
        "mlflow.source.git.commit": head["git_commit"],
        "dvc.experiment": head.get("dvc_experiment"),
        **{
            f"{role}.{digest}": data[digest]
            for role, data in sets.items()
            for digest in ("raw_digest", "faces_digest", "features_digest")
        },
    }


def protocol_tags(head: Head) -> dict[str, Any]:
    return {
        **experiment_tags(head),
        "tells": head["tells"],
        "invalid": is_invalid(head),
        **flatten({key: head[key] for key in ("platform", "versions", "code")}),
    }


def params(head: Head) -> dict[str, Any]:
    """Only what `experiment_key` fixes, because a param can never change."""
    return {
        **{key: head[key] for key in ("experiment", "method", "seeds", "folds", "scored")},
        **{role: data["name"] for role, data in data_sets(head).items()},
        **flatten(head["recipe"]),
    }


def scores(record: "Record") -> dict[str, float]:
    """The figures that repeat when the predictions do; so no times."""
    metrics = record.metrics
    groups = ("interval", "leak_free", "over_folds", "calibration", "identity")
    figures = {
        **{key: metrics[key] for key in _OVERALL},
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


def headline(record: "Record") -> dict[str, float]:
    """A protocol's columns in its experiment's row, rounded to be read."""
    prefix = "invalid." * is_invalid(record.run) + record.run["protocol"]
    return {f"{prefix}.{key}": round(record.metrics[key], 4) for key in _MAIN}


def times(fits: list[Any]) -> dict[str, float]:
    return {key: sum(fit[key] for fit in fits) for key in ("fit_seconds", "predict_seconds")}


def seeded(head: Head, seed: int, key: str) -> str:
    return f"{key} seed {seed}" if len(head["seeds"]) > 1 else key


def points(head: Head, seed: int, table: str, row: Mapping[Any, Any]) -> Iterator[Point]:
    """The numbers in one row of the curves or the trials."""
    step = _STEPS[table]
    for name, value in row.items():
        if name not in ("seed", "fold", step) and isinstance(value, int | float) and value == value:
            yield seeded(head, seed, f"{table}/{dotted(name)}"), value, row[step]


def series(record: "Record") -> dict[str, list[Point]]:
    """Curves and trials, by fold."""
    found: dict[str, list[Point]] = {name: [] for name in record.metrics["folds"]}
    for table in _STEPS:
        for row in record.table(table).to_dict("records"):
            found[row["fold"]] += points(record.run, row["seed"], table, row)
    return found


def tables(record: "Record") -> dict[str, bytes]:
    """In the JSON form that MLflow draws as a table. Unlike CSV, no spreadsheet runs its cells."""
    import pandas as pd

    metrics = record.metrics
    frames = {
        "trials": record.table("trials"),
        "people": pd.DataFrame([{"subject": who, **row} for who, row in metrics["people"].items()]),
        "unanswered_samples": pd.DataFrame(metrics["missing"].items(), columns=["id", "status"]),
    }
    return {
        f"{name}.json": frame.to_json(orient="split", index=False, double_precision=15).encode()
        for name, frame in frames.items()
        if len(frame)
    }


def files(record: "Record") -> dict[str, bytes]:
    from facefold.report.figures import record_figures

    run = json.dumps(record.run, indent=1).encode()
    return {**record_figures(record), "run.json": run}
