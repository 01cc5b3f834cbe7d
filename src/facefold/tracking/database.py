"""MLflow's SQLite file, handled directly where importing MLflow would cost seconds."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from facefold.files import atomic
from facefold.tracking.ledger import FAMILY, Run

ARTIFACTS = "mlartifacts"

_FAMILY = """
    FROM experiments JOIN runs USING (experiment_id) JOIN tags AS family USING (run_uuid) {}
    WHERE experiments.name = ? AND family.key = ? AND family.value = ?
    AND experiments.lifecycle_stage = 'active' AND runs.lifecycle_stage = 'active'
"""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.artifacts = path.with_name(ARTIFACTS).as_uri()

    @property
    def uri(self) -> str:
        from sqlalchemy import URL

        return URL.create("sqlite", database=self.path.as_posix()).render_as_string()

    def exists(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    def create(self) -> None:
        """Whole or not at all: MLflow cannot open a database whose creation was cut short."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        # In memory, as each of the hundreds of steps would otherwise wait for the disk.
        engine = SqlAlchemyStore("sqlite:///:memory:", self.artifacts).engine
        with (
            atomic(self.path) as draft,
            closing(engine.raw_connection()) as memory,
            closing(sqlite3.connect(draft)) as file,
        ):
            memory.backup(file)
        engine.dispose()

    def artifact_root(self, experiment: str) -> str:
        rows = self._query("SELECT artifact_location FROM experiments WHERE name = ?", experiment)
        return rows[0][0] if rows else self.artifacts

    def follow_move(self, experiment: str) -> None:
        """MLflow stores absolute locations, and has no call that changes them."""
        old = self.artifact_root(experiment)
        if old != self.artifacts and old.startswith("file:") and old.endswith(f"/{ARTIFACTS}"):
            with closing(self._connect()) as connection, connection:
                for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    connection.execute(update, (old, self.artifacts))

    def runs(self, experiment: str, family: str) -> list[Run]:
        def select(columns: str, join: str = "") -> list[Any]:
            query = f"SELECT run_uuid, {columns} {_FAMILY.format(join)} ORDER BY start_time DESC"
            return self._query(query, experiment, FAMILY, family)

        runs = {row[0]: Run(*row) for row in select("status, start_time, artifact_uri")}
        for table, field in ("tags", "tags"), ("latest_metrics", "metrics"):
            for run, key, value in select("t.key, t.value", f"JOIN {table} t USING (run_uuid)"):
                if run in runs:  # Another process may have added one since.
                    getattr(runs[run], field)[key] = value
        return list(runs.values())

    def _query(self, query: str, *values: str) -> list[Any]:
        if not self.exists():
            return []
        with closing(self._connect()) as connection:
            return connection.execute(query, values).fetchall()

    def _connect(self) -> sqlite3.Connection:
        # Not read-only, which could not roll back the journal of a writer that was killed.
        return sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, timeout=20)
