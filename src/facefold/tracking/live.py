"""Runs whose training has not ended: those that last, and those whose process has died."""

import re
from collections import defaultdict
from queue import SimpleQueue

from facefold.records.run import Head
from facefold.tracking import contents, process
from facefold.tracking.client import Client
from facefold.tracking.contents import Point
from facefold.tracking.runs import PROCESS, Run
from facefold.tracking.store import Store
from facefold.tracking.writer import Writer


class LiveRun:
    """Its methods run on the tracker's own thread."""

    def __init__(self, store: Store, head: Head) -> None:
        self._store, self._head = store, head
        self.epochs: SimpleQueue[tuple[int, str, dict[str, float]]] = SimpleQueue()

    def begin(self) -> None:
        mark_killed(self._store)
        self._update("RUNNING")

    def flush(self) -> None:
        if not self.epochs.empty():  # An earlier call may have taken them all in one batch.
            self._update("RUNNING")

    def end(self, status: str, error: str | None = None) -> None:
        self._update(status, error and re.sub(r"://\S*@", "://", error))  # No passwords of URLs.

    def _update(self, status: str, error: str | None = None) -> None:
        """Looks the run up afresh, so that it outlasts an outage or a deleted database."""
        with self._store.lock():
            curves = self._take_epochs()
            family = self._store.family(self._head["experiment_key"])
            attempts = family.attempts(self._head)
            if status != "FAILED" and any(run.has_result for run in attempts):
                return  # A rerun, whose curves are there already.
            writer = Writer(self._store, family, self._head)
            running = [run for run in attempts if run.status == "RUNNING" and not run.has_result]
            run = running[0] if running else writer.start()
            for name, points in curves.items():
                fold = writer.fold(run, name)
                writer.client.resume(fold)
                writer.client.log(fold, points=points)
            if status != "RUNNING":
                writer.stop(run, status, error)

    def _take_epochs(self) -> dict[str, list[Point]]:
        curves: dict[str, list[Point]] = defaultdict(list)
        while not self.epochs.empty():
            seed, fold, epoch = self.epochs.get()
            curves[fold] += contents.points(self._head, seed, "curves", epoch)
        return curves


def mark_killed(store: Store) -> None:
    """After `kill -9` or a power cut, only a later process can say that a run has ended."""

    def is_dead(run: Run) -> bool:
        if PROCESS in run.tags:
            return process.has_died(run.tags[PROCESS])
        return store.database is not None  # Left in this workspace by facefold 0.1.0.

    with store.lock():
        if dead := [run for run in store.running() if is_dead(run)]:
            client = Client(store)
            for run in dead:
                client.end(run, "KILLED", seconds=0)  # When it died is unknown.
