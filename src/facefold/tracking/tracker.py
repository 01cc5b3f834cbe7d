"""Keeping MLflow in step with trainings and records, without ever holding up or failing them."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from facefold.errors import UserError
from facefold.progress import LOGGED, SILENT, Progress
from facefold.records.run import Head
from facefold.tracking import matching, report, server
from facefold.tracking.live import LiveRun, mark_killed
from facefold.tracking.process import mlflow_settings
from facefold.tracking.runs import Family
from facefold.tracking.store import Store
from facefold.tracking.studies import sync_studies
from facefold.tracking.writer import Writer, is_outdated

if TYPE_CHECKING:
    from facefold.records.record import Record

T = TypeVar("T")
OnEpoch = Callable[[int, str, dict[str, float]], None]  # Seed, fold, and the epoch's figures.

_PAUSE = 30  # Seconds without another try after a failure, which may have been a timeout.


class Tracker:
    """Each call leaves the process as it found it, and so waits for what it has begun.

    Inside `with tracker:`, only the end of the block waits, and no training is held up.
    """

    def __init__(self, workspace: Path, progress: Progress = SILENT) -> None:
        self._store = Store(workspace)
        self._progress = LOGGED if progress is SILENT else progress  # No run goes missing unsaid.
        self._failed_at: float | None = None
        self._depth = 0
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self._depth == 0:
            # Set here, as changing the environment is unsafe once training has its threads.
            self._cleanup.enter_context(mlflow_settings())
            self._thread = self._cleanup.enter_context(ThreadPoolExecutor(1, "mlflow"))
        self._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._cleanup.close()

    def prepare(self) -> None:
        """Say that something will be logged, so that MLflow is loaded in the meantime."""
        with suppress(Exception):  # The first call that needs MLflow reports it.
            self._store.prepare()

    def prepare_report(self, records: Sequence["Record"]) -> None:
        """`prepare`, if a SQLite file has no report on these records yet."""
        with suppress(Exception):
            if self._store.database and not self._store.family(report.report_key(records)).runs:
                self._store.prepare()

    @contextmanager
    def watch(self, head: Head) -> Iterator[OnEpoch]:
        """Show one protocol's training as it runs, and its failure if it fails."""
        live = LiveRun(self._store, head.copy())

        def on_epoch(seed: int, fold: str, epoch: dict[str, float]) -> None:
            live.epochs.put((seed, fold, epoch))
            self._later(live.flush)

        with self:
            self._later(live.begin)
            try:
                yield on_epoch
            except Exception as error:
                self._later(live.end, "FAILED", f"{type(error).__name__}: {error}")
                raise
            except BaseException:
                self._later(live.end, "KILLED")
                raise
            self._later(live.end, "FINISHED")

    def add(self, record: "Record") -> None:
        """Log a new record while the next protocol trains."""
        with self:
            self._later(self._log_record, record)

    def sync(self, records: Sequence["Record"]) -> None:
        """Add or complete the runs that MLflow lacks, and the studies that Optuna does."""
        self._now(self._sync, records)
        sync_studies(records, self._progress)

    def log_report(self, records: Sequence["Record"], page: Callable[[bool], str]) -> None:
        """Keep one report for these records. `page(True)` renders it to leave this machine."""
        self._now(self._log_report, records, page)

    def mismatches(self, records: Sequence["Record"]) -> list[str]:
        """One sentence for each disagreement between a record and its run. Changes nothing."""
        return [
            f"{record.folder}: {difference}."
            for record, family in self._now(self._families, records) or ()
            for difference in matching.mismatches(record, family)
        ]

    def absent(self, records: Sequence["Record"]) -> list["Record"]:
        """The records whose execution is not logged: all, if MLflow is out of reach."""
        found = self._now(self._families, records)
        if found is None:
            return list(records)
        return [
            record
            for record, family in found
            if not any(matching.record_tag(record) in run.tags for run in family.runs)
        ]

    def serve(self, port: int, on_ready: Callable[[str], None]) -> None:
        """Run the UI until interrupted, unless an MLflow server already does."""
        if self._store.is_http:
            on_ready(self._store.address)
        else:
            with self:
                server.serve(self._store, port, on_ready)

    def _sync(self, records: Sequence["Record"]) -> None:
        self._store.follow_move()
        mark_killed(self._store)
        lacking = [
            record for record, family in self._families(records) if self._lacks(family, record)
        ]
        for done, record in enumerate(lacking):
            self._progress.update("Logging to MLflow", done, len(lacking))
            self._log_record(record)
            self._progress.update("Logging to MLflow", done + 1, len(lacking))

    def _log_record(self, record: "Record") -> None:
        with self._store.lock():
            family = self._store.family(record.run["experiment_key"])
            if self._lacks(family, record):  # Unless another process was quicker.
                try:
                    Writer(self._store, family, record.run).log_record(record)
                except UserError as error:  # One damaged record does not keep out the rest.
                    self._progress.notice(f"Not logged to MLflow: {error}")

    def _lacks(self, family: Family, record: "Record") -> bool:
        run = matching.run_of(record, family)
        if run is None or not run.is_complete:
            return True
        is_whole = (
            matching.record_tag(record) in run.tags
            and family.parent(run)
            and not self._store.lost_files(run)
            and not is_outdated(run)
        )
        # A record that disagrees with its run may have been edited, and adds nothing to it.
        return not is_whole and not matching.differences(record, run, family)

    def _families(self, records: Sequence["Record"]) -> list[tuple["Record", Family]]:
        family = cache(self._store.family)
        return [(record, family(record.run["experiment_key"])) for record in records]

    def _log_report(self, records: Sequence["Record"], page: Callable[[bool], str]) -> None:
        self._store.follow_move()
        with self._store.lock():
            report.log_report(self._store, records, page(not self._store.is_local))

    def _later(self, work: Callable[..., None], *arguments: Any) -> Future[None]:
        return self._thread.submit(self._try, work, *arguments)

    def _now(self, work: Callable[..., T], *arguments: Any) -> T | None:
        """After all that is waiting, and on the caller's thread, where Ctrl-C can stop it."""
        with self:
            self._later(lambda: None).result()
            return self._try(work, *arguments)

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
