"""MLflow's runs as plain objects, and the tags by which facefold finds its own.

An experiment's run has a child for each protocol, which has a child for each fold. Together they
are a family. Users may rename a run, so nothing is found by its name.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from facefold.files import value_digest
from facefold.records.run import Head

PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"
FAMILY = "facefold.family"  # The `experiment_key`.
LEVEL = "facefold.level"  # experiment, protocol, fold, report or bundle.
NAME = "facefold.name"  # Of the protocol or the fold.
KEY = "facefold.key"  # The record's `key`.
SYSTEM = "facefold.system"  # A hash of the platform and the libraries' versions.
PROCESS = "facefold.process"  # The last process that set the run to RUNNING.
PREDICTIONS = "facefold.predictions"  # Their hash, written before any score.
RECORD = "facefold.record."  # Starts a tag that is written last, with the hashes of one record.


@dataclass
class Run:
    id: str
    name: str
    status: str
    start: int  # Milliseconds.
    artifacts: str
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)

    @property
    def has_result(self) -> bool:
        return PREDICTIONS in self.tags

    @property
    def is_complete(self) -> bool:
        return any(tag.startswith(RECORD) for tag in self.tags)


@dataclass
class Family:
    runs: list[Run]  # Newest first.

    def tagged(self, tags: Mapping[str, str]) -> list[Run]:
        return [run for run in self.runs if tags.items() <= run.tags.items()]

    def parent(self, child: Run) -> Run | None:
        return next((run for run in self.runs if run.id == child.tags.get(PARENT)), None)

    def folds(self, run: Run) -> dict[str, Run]:
        return {fold.tags[NAME]: fold for fold in self.tagged({PARENT: run.id, LEVEL: "fold"})}

    def attempts(self, head: Head) -> list[Run]:
        """Runs of the same fits on a like system, except failures, which stay as history."""
        alike = self.tagged({KEY: head["key"], NAME: head["protocol"], SYSTEM: system(head)})
        return [run for run in alike if run.status != "FAILED"]


def system(head: Head) -> str:
    return value_digest([head["platform"], head["versions"]])[:16]
