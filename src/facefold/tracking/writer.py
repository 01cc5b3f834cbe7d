"""One protocol's runs in MLflow, from the start of training to the finished record.

Each step looks for what it would add, so a writer that was killed anywhere can simply start again.
"""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any

from facefold.records.run import Head, data_sets
from facefold.tracking import artifacts, contents, matching, naming
from facefold.tracking.client import Client, as_texts
from facefold.tracking.runs import (
    DESCRIPTION,
    FAMILY,
    KEY,
    LEVEL,
    NAME,
    PARENT,
    PREDICTIONS,
    SYSTEM,
    Family,
    Run,
    system,
)
from facefold.tracking.store import Store

if TYPE_CHECKING:
    from facefold.records.record import Record

_TABLES = "mlflow.loggedArtifacts"  # The files that MLflow draws as tables.


class Writer:
    """Use it under the store's lock, with the family as read under that lock."""

    def __init__(self, store: Store, family: Family, head: Head) -> None:
        self._store, self._family, self._head = store, family, head
        self.client = Client(store)

    def start(self) -> Run:
        """The protocol's run, set to RUNNING: one that was cut short, or else a new one."""
        head, client = self._head, self.client
        run = next((run for run in self._family.attempts(head) if not run.has_result), None)
        parent = self._experiment_run(run)
        if run is None:
            tags = {KEY: head["key"], SYSTEM: system(head), **contents.protocol_tags(head)}
            tags |= _child_tags(parent, "protocol", head["protocol"])
            run = self._create(head["protocol"], tags, _start(head))
        self._place(run, parent)
        own = {"protocol": head["protocol"], "threads": head["threads"]}
        client.log(run, params=contents.params(head) | own)
        client.log_data_sets(run, data_sets(head))
        client.resume(parent)
        client.resume(run)
        return run

    def fold(self, run: Run, name: str) -> Run:
        """A fold's run. A protocol's only fold needs none of its own."""
        names = self._head["fold_names"]
        if len(names) == 1:
            return run
        fold = self._family.folds(run).get(name)
        title = f"fold {name}, {run.name}"
        description = naming.describe_fold(self.client.artifacts_page(run))
        if fold is None:
            # MLflow lists the latest first, so the starts count down by a millisecond.
            start = run.start + len(names) - names.index(name)
            tags = {**_child_tags(run, "fold", name), DESCRIPTION: description}
            return self._create(title, tags, start)
        if fold.name == f"fold {name}":  # As facefold 0.1.0 named it.
            self.client.rename(fold, title)
            self.client.describe(fold, description)
        return fold

    def stop(self, run: Run, status: str, error: str | None) -> None:
        """End a training, with its open folds and its experiment's run."""
        if error:
            self.client.log(run, tags={"error": error, DESCRIPTION: naming.code(error[:4000])})
        for each in [*self._family.folds(run).values(), run, self._family.parent(run)]:
            if each and each.status == "RUNNING":
                self.client.end(each, status)

    def log_record(self, record: "Record") -> None:
        """Add what the record's run lacks. The caller has checked that a complete one agrees."""
        client = self.client
        run = matching.run_of(record, self._family) or self.start()
        client.log(run, tags={PREDICTIONS: matching.predictions_hash(record)})
        parent = self._family.parent(run) or self._experiment_run(run)
        self._place(run, parent)
        self._log_row(record, parent)
        self._log_folds(record, run)
        client.log(run, metrics=contents.scores(record), params=contents.applied_params(record))
        if not run.is_complete or self._store.lost_files(run) or is_outdated(run):
            self._log_files(record, run)
        if not run.is_complete:  # A rerun leaves the times of the first.
            times = {"seconds": record.run["seconds"], **contents.times(record.run["fits"])}
            client.log(run, metrics=times, tags={"device": record.run["device"]})
            client.end(run, seconds=record.run["seconds"])
        protocols = self._family.tagged({PARENT: parent.id})
        if all(each.status != "RUNNING" for each in protocols):
            client.end(parent, seconds=sum(each.metrics.get("seconds", 0) for each in protocols))
        hashes = json.dumps(matching.file_hashes(record))
        client.log(run, tags={matching.record_tag(record): hashes})

    def _log_row(self, record: "Record", parent: Run) -> None:
        """The protocol's part of its experiment's row in the comparison."""
        protocol, columns = contents.safe(record.run["protocol"]), contents.columns(record)
        shared, applied = contents.params(record.run), contents.applied_params(record)
        own = {f"{protocol}.{key}": value for key, value in applied.items() if key not in shared}
        tells = {f"{protocol}.tells": record.run["tells"]}
        self.client.log(parent, metrics=columns, params=own, tags=tells)
        self.client.show_columns(columns)

    def _log_folds(self, record: "Record", run: Run) -> None:
        series = contents.series(record)
        for name, fits in contents.fits_by_fold(record).items():
            fold = self.fold(run, name)
            if run.is_complete and fold.status == "FINISHED":
                continue
            times = contents.times(fits)
            own = {} if fold is run else contents.fold_scores(record, name) | times
            chosen = contents.chosen_params(record.run, fits)
            self.client.log(fold, metrics=own, points=series[name], params=chosen)
            if fold is not run:
                self.client.end(fold, seconds=sum(times.values()))

    def _log_files(self, record: "Record", run: Run) -> None:
        tables = artifacts.tables(record)
        self.client.upload(run, tables | artifacts.others(record))
        self.client.log(run, tags={_TABLES: [{"path": name, "type": "table"} for name in tables]})

    def _experiment_run(self, run: Run | None) -> Run:
        """The fullest on a like system with no other result for this protocol, or a new one."""
        head, client = self._head, self.client
        tags = {FAMILY: head["experiment_key"], LEVEL: "experiment", SYSTEM: system(head)}
        siblings = self._family.tagged({LEVEL: "protocol", NAME: head["protocol"]})
        taken = {other.tags[PARENT] for other in siblings if other.has_result and other is not run}
        free = [parent for parent in self._family.tagged(tags) if parent.id not in taken]
        params = contents.params(head)
        if free:
            parent = max(free, key=lambda parent: len(parent.metrics))
        else:
            name = naming.experiment_name(head)[:160]
            # A row has this param only for a protocol that counts its folds.
            telling = params | {f"{contents.safe(head['protocol'])}.folds": head["folds"]}
            name = naming.distinct(name, as_texts(telling), self._store.experiment_runs(name))
            parent = self._create(name, tags | contents.experiment_tags(head), _start(head))
        client.log(parent, params=params)
        client.log_data_sets(parent, data_sets(head))
        return parent

    def _place(self, run: Run, parent: Run) -> None:
        """Put a protocol's run below its experiment's, and name and describe both."""
        head, client = self._head, self.client
        client.log(run, tags={PARENT: parent.id})
        if run.name == head["protocol"]:  # Or the user has chosen another.
            client.rename(run, f"{head['protocol']} on {parent.name}")
        client.describe(parent, naming.describe_experiment(head))
        client.describe(run, naming.describe_protocol(head, client.artifacts_page(run)))

    def _create(self, name: str, tags: dict[str, Any], start: int) -> Run:
        run = self.client.create(name, tags, start)
        self._family.runs.insert(0, run)
        return run


def is_outdated(run: Run) -> bool:
    """Whether facefold 0.1.0 logged the run: it wrote no table of folds, and no UAR."""
    return "folds.json" not in run.tags.get(_TABLES, "")


def _child_tags(parent: Run, level: str, name: str) -> dict[str, str]:
    return {FAMILY: parent.tags[FAMILY], PARENT: parent.id, LEVEL: level, NAME: name}


def _start(head: Head) -> int:
    return round(1000 * datetime.fromisoformat(head["started"]).timestamp())
