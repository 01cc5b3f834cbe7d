"""Which run is a record's, and whether the two agree."""

import json
import math
from typing import TYPE_CHECKING

from facefold.files import value_digest
from facefold.tracking import contents
from facefold.tracking.runs import KEY, NAME, PREDICTIONS, RECORD, Family, Run

if TYPE_CHECKING:
    from facefold.records.record import Record


def predictions_hash(record: "Record") -> str:
    return record.run["files"]["predictions.parquet"]


def record_tag(record: "Record") -> str:
    """The tag that says that this very record is logged in full. A rerun adds its own."""
    execution = [record.stored[name] for name in ("key", "started", "seconds")]
    return RECORD + value_digest(execution)[:12]


def file_hashes(record: "Record") -> dict[str, str]:
    """The value of that tag. Weights share one hash, as a tag's length is limited."""
    files = dict(record.stored["files"])
    weights = [files.pop(name) for name in sorted(files) if name.endswith(".safetensors")]
    files |= {"the weights": value_digest(weights), "run.json": value_digest(record.stored)}
    return {name: digest[:16] for name, digest in files.items()}


def run_of(record: "Record", family: Family) -> Run | None:
    """The run of this very record, or else one with the same predictions and scores."""
    tag = record_tag(record)
    for run in family.runs:
        if tag in run.tags:
            return run
    for run in _same_predictions(record, family):
        if not run.is_complete or not differences(record, run, family):
            return run
    return None


def mismatches(record: "Record", family: Family) -> list[str]:
    """Fits repeat exactly, so a run of the same fits with another result is a mismatch too."""
    for run in [run_of(record, family), *_same_predictions(record, family)]:
        if run and run.is_complete:
            return differences(record, run, family)
    if any(run.is_complete for run in family.attempts(record.run)):
        return ["MLflow has this very run with other predictions, and none with these"]
    return []


def differences(record: "Record", run: Run, family: Family) -> list[str]:
    try:
        scores = _other_scores(record, run, family)
    except (KeyError, TypeError, AttributeError):
        return ["the record no longer has the metrics that were logged in MLflow"]
    now = file_hashes(record)
    logged = json.loads(run.tags[tag]) if (tag := record_tag(record)) in run.tags else now
    files = [name for name in sorted(logged | now) if logged.get(name) != now.get(name)]
    if scores or len(files) > 1:  # Any edit changes run.json, so it is named only if alone.
        files = [name for name in files if name != "run.json"]
    return scores + [f"the hash of {name} is not the one logged in MLflow" for name in files]


def _same_predictions(record: "Record", family: Family) -> list[Run]:
    head = record.run
    return family.tagged(
        {KEY: head["key"], NAME: head["protocol"], PREDICTIONS: predictions_hash(record)}
    )


def _other_scores(record: "Record", run: Run, family: Family) -> list[str]:
    found = _compare(contents.scores(record), run)
    if parent := family.parent(run):
        found += _compare(contents.columns(record), parent)
    for name, fold in family.folds(run).items():
        found += _compare(contents.fold_scores(record, name), fold, f" of fold {name}")
    return found


def _compare(scores: dict[str, float], run: Run, where: str = "") -> list[str]:
    """A score that the run lacks is one that facefold has gained since, and no difference."""
    return [
        f"{key}{where} is {value:.10g} in the record but {run.metrics[key]:.10g} in MLflow"
        for key, value in scores.items()
        if key in run.metrics and not math.isclose(value, run.metrics[key], abs_tol=1e-12)
    ]
