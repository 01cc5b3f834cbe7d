"""A training's run while it lasts. These methods run on the tracker's own thread."""

import re
from collections import defaultdict
from queue import SimpleQueue

from facefold.tracking import contents
from facefold.tracking.contents import Head, Point
from facefold.tracking.ledger import PREDICTIONS
from facefold.tracking.store import Store
from facefold.tracking.writer import Writer


class LiveRun:
    def __init__(self, store: Store, head: Head) -> None:
        self._store, self._head = store, head
        self.epochs: SimpleQueue[tuple[int, str, dict[str, float]]] = SimpleQueue()

    def begin(self) -> None:
        self._update("RUNNING")

    def flush(self) -> None:
        if not self.epochs.empty():  # An earlier call may have taken them all in one batch.
            self._update("RUNNING")

    def end(self, status: str, error: str | None = None) -> None:
        self._update(status, error and re.sub(r"://\S*@", "://", error))  # No passwords of URLs.

    def _update(self, status: str, error: str | None = None) -> None:
        """Looks the run up afresh, so that it outlasts an outage or a deleted database."""
        head = self._head
        curves: dict[str, list[Point]] = defaultdict(list)
        with self._store.lock():
            writer, family = Writer(self._store), self._store.family(head["experiment_key"])
            while not self.epochs.empty():
                seed, fold, epoch = self.epochs.get()
                curves[fold] += contents.points(head, seed, "curves", epoch)
            attempts = family.attempts(head)
            if status != "FAILED" and any(PREDICTIONS in run.tags for run in attempts):
                return  # A rerun, whose curves are there already.
            running = [r for r in attempts if r.status == "RUNNING" and PREDICTIONS not in r.tags]
            run = running[0] if running else writer.begin(family, head)
            for fold, points in curves.items():
                writer.log(writer.fold(family, run, fold), points)
            if status != "RUNNING":
                writer.set_status(family, run, status, error)
