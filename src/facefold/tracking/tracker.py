"""Keeping MLflow in step with trainings and records, without ever holding up or failing them."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from facefold.errors import UserError
from facefold.files import value_digest
from facefold.progress import SILENT, Progress
from facefold.tracking import ledger, server
from facefold.tracking.contents import Head
from facefold.tracking.ledger import Family
from facefold.tracking.live import LiveRun
from facefold.tracking.store import Store
from facefold.tracking.studies import sync_studies
from facefold.tracking.writer import PAGE, Writer

if TYPE_CHECKING:
    from facefold.records.record import Record

T = TypeVar("T")
OnEpoch = Callable[[int, str, dict[str, float]], None]  # Seed, fold, and the epoch's figures.

_PAUSE = 30  # Seconds without another try after a failure, which may have been a timeout.


class Tracker:
    def __init__(self, workspace: Path, progress: Progress = SILENT) -> None:
        self._store = Store(workspace)
        self._progress = progress
        self._thread = ThreadPoolExecutor(1, "mlflow")
        self._failed_at: float | None = None

    @contextmanager
    def watch(self, head: Head) -> Iterator[OnEpoch]:
        """Show one protocol's training as it runs, and its failure if it fails."""
        live = LiveRun(self._store, dict(head))

        def on_epoch(seed: int, fold: str, epoch: dict[str, float]) -> None:
            live.epochs.put((seed, fold, epoch))
            self._later(live.flush)

        self._later(live.begin)
        try:
            yield on_epoch
        except BaseException as error:
            if isinstance(error, Exception):
                self._later(live.end, "FAILED", f"{type(error).__name__}: {error}").result()
            else:
                self._later(live.end, "KILLED").result()
            raise
        self._later(live.end, "FINISHED")

    def sync(self, records: Sequence["Record"]) -> None:
        """Add or complete the runs that MLflow lacks, and the studies that Optuna does."""
        self._drain()
        self._try(self._sync, records)
        sync_studies(records, self._progress)

    def log_report(self, records: Sequence["Record"], page: Callable[[bool], str]) -> None:
        """Keep one report for these records. `page(True)` renders it to leave this machine."""
        self._drain()
        self._try(self._log_report, records, page)

    def mismatches(self, records: Sequence["Record"]) -> list[str]:
        """One sentence for each disagreement between a record and its run. Changes nothing."""
        return [
            f"{record.folder}: {difference}."
            for record, family in self._try(self._families, records) or ()
            for difference in family.objections(record)
        ]

    def absent(self, records: Sequence["Record"]) -> list["Record"]:
        """The records whose execution is not logged: all, if MLflow is out of reach."""
        found = self._try(self._families, records)
        if found is None:
            return list(records)
        return [
            record
            for record, family in found
            if not ((run := family.logged(record)) and ledger.receipt(record) in run.tags)
        ]

    def serve(self, port: int, on_ready: Callable[[str], None]) -> None:
        """Run the UI until interrupted, unless an MLflow server already does."""
        if self._store.is_http:
            on_ready(self._store.address)
        else:
            server.serve(self._store, port, on_ready)

    def _sync(self, records: Sequence["Record"]) -> None:
        self._store.follow_move()
        lacking = [
            record for record, family in self._families(records) if self._lacks(family, record)
        ]
        for done, record in enumerate(lacking):
            self._progress.update("Logging to MLflow", done, len(lacking))
            with self._store.lock():
                writer = Writer(self._store)
                family = self._store.family(record.run["experiment_key"])
                if self._lacks(family, record):  # Unless another process was quicker.
                    try:
                        writer.record(family, record)
                    except UserError as error:  # One damaged record does not keep out the rest.
                        self._progress.notice(f"Not logged to MLflow: {error}")
            self._progress.update("Logging to MLflow", done + 1, len(lacking))

    def _lacks(self, family: Family, record: "Record") -> bool:
        run = family.logged(record)
        if run is None:
            return True
        whole = ledger.receipt(record) in run.tags and family.parent(run)
        # A record that disagrees with its run may have been edited, and adds nothing to it.
        return (not whole or self._store.lost_files(run)) and not family.differences(run, record)

    def _families(self, records: Sequence["Record"]) -> list[tuple["Record", Family]]:
        family = cache(self._store.family)
        return [(record, family(record.run["experiment_key"])) for record in records]

    def _log_report(self, records: Sequence["Record"], page: Callable[[bool], str]) -> None:
        store = self._store
        store.follow_move()
        results = {(record.run["key"], ledger.predictions(record)) for record in records}
        key = value_digest(sorted(results))
        with store.lock():
            family = store.family(key)
            html = page(not store.is_local)
            digest = value_digest(html)
            if all(store.lost_files(run) for run in family.tagged({PAGE: digest})):
                writer = Writer(store)
                writer.report(store.family(key), key, html, digest)

    def _later(self, work: Callable[..., None], *arguments: Any) -> Future[None]:
        return self._thread.submit(self._try, work, *arguments)

    def _drain(self) -> None:
        self._thread.submit(lambda: None).result()

    def _try(self, work: Callable[..., T], *arguments: Any) -> T | None:
        if self._failed_at is not None and time.monotonic() < self._failed_at + _PAUSE:
            return None
        try:
            return work(*arguments)
        except Exception as error:  # Every database driver and artifact store has its own.
            if self._failed_at is None:
                self._progress.notice(
                    f"{self._store.failure(error)}; the records are kept, "
                    "and `facefold report` logs them once it works."
                )
            self._failed_at = time.monotonic()
            return None
