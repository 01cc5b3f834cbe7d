"""The runs that MLflow holds for one experiment: which is a record's, and whether they agree."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from facefold.files import value_digest
from facefold.tracking import contents

if TYPE_CHECKING:
    from facefold.records.record import Record

PARENT = "mlflow.parentRunId"
FAMILY = "facefold.family"  # On an experiment's run and on all below it: its `experiment_key`.
LEVEL = "facefold.level"  # experiment, protocol, fold or report.
NAME = "facefold.name"  # Of the protocol or the fold; users may rename the run itself.
KEY = "facefold.key"
SYSTEM = "facefold.system"
PREDICTIONS = "facefold.predictions"  # Written before any figure: the run is now this result's.

_ONE_FOLD = ("holdout", "cross-dataset", "oversample-first", "as-is")


@dataclass
class Run:
    id: str
    status: str
    start: int  # Milliseconds.
    artifacts: str
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


def system(head: Mapping[str, Any]) -> str:
    return value_digest([head["platform"], head["versions"]])[:16]


def predictions(record: "Record") -> str:
    return record.run["files"]["predictions.parquet"]


def receipt(record: "Record") -> str:
    """The tag, written last, that says that this very execution is logged in full."""
    execution = [record.run[name] for name in ("key", "started", "seconds")]
    return f"facefold.record.{value_digest(execution)[:12]}"


def hashes(record: "Record") -> dict[str, str]:
    """The value of a receipt. Weights share one hash, as a tag's length is limited."""
    files = dict(record.run["files"])
    weights = [files.pop(name) for name in sorted(files) if name.endswith(".safetensors")]
    files |= {"the weights": value_digest(weights), "run.json": value_digest(record.run)}
    return {name: digest[:16] for name, digest in files.items()}


def is_complete(run: Run) -> bool:
    return any(tag.startswith("facefold.record.") for tag in run.tags)


@dataclass
class Family:
    runs: list[Run]  # Newest first.

    def tagged(self, tags: Mapping[str, str]) -> list[Run]:
        return [run for run in self.runs if tags.items() <= run.tags.items()]

    def parent(self, child: Run) -> Run | None:
        return next((run for run in self.runs if run.id == child.tags.get(PARENT)), None)

    def fold(self, run: Run, name: str) -> Run | None:
        """A protocol's only fold needs no run of its own."""
        if run.tags[NAME] in _ONE_FOLD:
            return run
        return next(iter(self.tagged({PARENT: run.id, NAME: name})), None)

    def claimed(self, record: "Record") -> Run | None:
        """The run of this execution, or else of one that predicted exactly the same."""
        tag = receipt(record)
        own = [run for run in self.runs if tag in run.tags]
        same = self.tagged({KEY: record.run["key"], PREDICTIONS: predictions(record)})
        return next(iter(own or same), None)

    def logged(self, record: "Record") -> Run | None:
        run = self.claimed(record)
        return run if run and is_complete(run) else None

    def attempts(self, head: Mapping[str, Any]) -> list[Run]:
        """Runs of the same thing on a like system, except failures, which stay as history."""
        alike = self.tagged({KEY: head["key"], SYSTEM: system(head)})
        return [run for run in alike if run.status != "FAILED"]

    def objections(self, record: "Record") -> list[str]:
        """Runs repeat exactly, so a like run with other predictions speaks against a record too."""
        if run := self.logged(record):
            return self.differences(run, record)
        if any(map(is_complete, self.attempts(record.run))):
            return ["MLflow has this very run with other predictions, and none with these"]
        return []

    def differences(self, run: Run, record: "Record") -> list[str]:
        try:
            found = list(self._figures(run, record))
        except (KeyError, TypeError, AttributeError):
            return ["the record no longer has the metrics that were logged in MLflow"]
        if logged := run.tags.get(receipt(record)):
            before, now = json.loads(logged), hashes(record)
            changed = [name for name in sorted(before | now) if before.get(name) != now.get(name)]
            if found or len(changed) > 1:  # Any edit changes run.json; name it if nothing else.
                changed = [name for name in changed if name != "run.json"]
            found += [f"the hash of {name} is not the one logged in MLflow" for name in changed]
        return found

    def _figures(self, run: Run, record: "Record") -> Iterator[str]:
        views = [("", run, contents.scores(record))]
        if parent := self.parent(run):
            views.append(("", parent, contents.headline(record)))
        for name, scores in record.metrics["folds"].items():
            if (fold := self.fold(run, name)) and fold is not run:
                views.append((f" of fold {name}", fold, scores))
        for where, logged, scores in views:
            for key, value in scores.items():
                theirs = logged.metrics.get(key)
                if theirs is None or not math.isclose(value, theirs, abs_tol=1e-12):
                    shown = "missing" if theirs is None else f"{theirs:.10g}"
                    yield f"{key}{where} is {value:.10g} in the record but {shown} in MLflow"
