"""Writing runs. Every step can be repeated without a duplicate, so a kill anywhere is harmless."""

import json
import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from facefold.tracking import contents, ledger, view
from facefold.tracking.contents import Head, Point
from facefold.tracking.ledger import (
    FAMILY,
    KEY,
    LEVEL,
    NAME,
    PARENT,
    PREDICTIONS,
    SYSTEM,
    Family,
    Run,
)
from facefold.tracking.store import Store, as_run

if TYPE_CHECKING:
    from facefold.records.record import Record

PAGE = "facefold.page"


class Writer:
    """Use it under the store's lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._client = client = store.connect()
        store.follow_move()
        experiment = client.get_experiment_by_name(store.experiment)
        if experiment is None:
            created = client.create_experiment(store.experiment, store.new_artifact_root)
            experiment = client.get_experiment(created)
        self.experiment_id: str = experiment.experiment_id
        if experiment.lifecycle_stage != "active":  # Its name cannot be used again.
            client.restore_experiment(self.experiment_id)
        for key, value in view.experiment_tags(self.experiment_id).items():
            if key not in experiment.tags:
                client.set_experiment_tag(self.experiment_id, key, value)

    def begin(self, family: Family, head: Head) -> Run:
        """The run of a training that was cut short, or else a new one."""
        unfinished = [run for run in family.attempts(head) if PREDICTIONS not in run.tags]
        if unfinished:
            run = unfinished[0]
        else:
            tags = {KEY: head["key"], SYSTEM: ledger.system(head), **contents.protocol_tags(head)}
            tags |= _below(self._parent(family, head), "protocol", head["protocol"])
            run = self._create(family, head["protocol"], _start(head), tags)
        self._describe(run, head, protocol=head["protocol"], threads=head["threads"])
        self.set_status(family, run, "RUNNING")
        return run

    def fold(self, family: Family, run: Run, name: str) -> Run:
        tags = _below(run, "fold", name)
        return family.fold(run, name) or self._create(family, f"fold {name}", run.start, tags)

    def set_status(self, family: Family, run: Run, status: str, error: str | None = None) -> None:
        """Of a protocol's run, of its experiment's, and of the folds that are still open."""
        self.log(run, tags={"error": error, "mlflow.note.content": error and _verbatim(error)})
        folds = [fold for fold in family.tagged({PARENT: run.id}) if fold.status != "FINISHED"]
        for each in filter(None, [*folds, run, family.parent(run)]):
            self._set_status(each, status)

    def record(self, family: Family, record: "Record") -> None:
        """Add what is lacking. The figures of a complete run are never written again."""
        head = record.run
        run = family.claimed(record) or self.begin(family, head)
        complete = ledger.is_complete(run)
        parent = family.parent(run)
        if parent is None or not complete:
            self.log(run, tags={PREDICTIONS: run.tags.get(PREDICTIONS, ledger.predictions(record))})
            parent = parent or self._parent(family, head)
            tells = {f"{head['protocol']}.tells": head["tells"]}
            columns = dict(contents.headline(record).items() - parent.metrics.items())
            self.log(parent, _once(columns), tags=tells, at=_now())
            self.log(run, tags={PARENT: parent.id})
        if not complete:
            self._figures(family, run, record)
        if not complete or self._store.lost_files(run):
            tables = contents.tables(record)
            self._upload(run, tables | contents.files(record))
            shown = [{"path": name, "type": "table"} for name in tables]
            self.log(run, tags={"mlflow.loggedArtifacts": json.dumps(shown)})
        if not complete or parent.status == "RUNNING":
            end = round(_start(head) + 1000 * head["seconds"])
            self._set_status(run, "FINISHED", end)
            self._set_status(parent, "FINISHED", end)
        self.log(run, tags={ledger.receipt(record): json.dumps(ledger.hashes(record))})

    def report(self, family: Family, key: str, page: str, digest: str) -> None:
        tags = {FAMILY: key, LEVEL: "report"}
        run = family.runs[0] if family.runs else self._create(family, "report", _now(), tags)
        self._upload(run, {"report.html": page.encode()})
        self._set_status(run, "FINISHED")
        self.log(run, tags={PAGE: digest})

    def log(
        self,
        run: Run,
        points: Iterable[Point] = (),
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
        at: int | None = None,
    ) -> None:
        """Points carry a fixed time, so that MLflow drops one that it is given again."""
        from mlflow.entities import Metric, Param, RunTag

        new = {key: text for key, text in _texts(tags or {}).items() if run.tags.get(key) != text}
        self._client.log_batch(
            run.id,
            [Metric(key, float(value), at or run.start, int(step)) for key, value, step in points],
            [Param(key, _text(value)) for key, value in (params or {}).items()],
            [RunTag(*tag) for tag in new.items()],
            synchronous=True,
        )
        run.tags |= new

    def _figures(self, family: Family, run: Run, record: "Record") -> None:
        head = record.run
        for name, points in contents.series(record).items():
            fold = self.fold(family, run, name)
            fits = [fit for fit in head["fits"] if fit["fold"] == name]
            chosen = {
                contents.seeded(head, fit["seed"], f"chosen.{contents.dotted(key)}"): value
                for fit in fits
                for key, value in fit["chosen"].items()
            }
            if fold is not run:
                points += _once(record.metrics["folds"][name] | contents.times(fits))
            self.log(fold, points, chosen)
            if fold is not run:
                self._set_status(fold, "FINISHED", round(_start(head) + 1000 * head["seconds"]))
        times = {"seconds": head["seconds"], **contents.times(head["fits"])}
        self.log(run, _once(contents.scores(record) | times), tags={"device": head["device"]})

    def _parent(self, family: Family, head: Head) -> Run:
        """The experiment's fullest run on a like system that has no result for this protocol."""
        tags = {FAMILY: head["experiment_key"], LEVEL: "experiment", SYSTEM: ledger.system(head)}
        children = family.tagged({LEVEL: "protocol", NAME: head["protocol"]})
        taken = {run.tags[PARENT] for run in children if PREDICTIONS in run.tags}
        if free := [run for run in family.tagged(tags) if run.id not in taken]:
            parent = max(free, key=lambda run: len(run.metrics))
        else:
            tags |= contents.experiment_tags(head)
            parent = self._create(family, contents.experiment_name(head), _start(head), tags)
        self._describe(parent, head)
        return parent

    def _describe(self, run: Run, head: Head, **more: Any) -> None:
        from mlflow.entities import Dataset, DatasetInput

        self.log(run, params=contents.params(head) | more)
        inputs = [
            Dataset(
                data["name"], data["raw_digest"][:32], "local", json.dumps({"uri": data["raw"]})
            )
            for data in contents.data_sets(head).values()
        ]
        self._client.log_inputs(run.id, [DatasetInput(data) for data in inputs])

    def _create(self, family: Family, name: str, start: int, tags: Mapping[str, Any]) -> Run:
        run = as_run(self._client.create_run(self.experiment_id, start, _texts(tags), name[:250]))
        family.runs.insert(0, run)
        return run

    def _set_status(self, run: Run, status: str, end: int | None = None) -> None:
        if status == "RUNNING" != run.status:
            self._client.update_run(run.id, status)
        elif status != "RUNNING":
            self._client.set_terminated(run.id, status, end)
        run.status = status

    def _upload(self, run: Run, files: Mapping[str, bytes]) -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        with TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            # Not through the client, which remembers a run's location across a move.
            get_artifact_repository(run.artifacts, self._client.tracking_uri).log_artifacts(folder)


def _below(parent: Run, level: str, name: str) -> dict[str, str]:
    return {FAMILY: parent.tags[FAMILY], PARENT: parent.id, LEVEL: level, NAME: name}


def _once(figures: Mapping[str, float]) -> list[Point]:
    return [(key, value, 0) for key, value in figures.items()]


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:6000]


def _texts(tags: Mapping[str, Any]) -> dict[str, str]:
    return {key: _text(value) for key, value in tags.items() if value is not None}


def _verbatim(text: str) -> str:
    """As a block of code, so that Markdown leaves it alone."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def _start(head: Head) -> int:
    return round(1000 * datetime.fromisoformat(head["started"]).timestamp())


def _now() -> int:
    return round(1000 * time.time())
