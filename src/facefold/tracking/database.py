"""MLflow's SQLite file, handled directly where its client would cost seconds or has no call.

`python -m benchmarks.speed tracking` measures the gain.
"""

import sqlite3
import time
from contextlib import closing, suppress
from functools import cache
from importlib.metadata import version
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from facefold.files import atomic
from facefold.tracking import plugin
from facefold.tracking.plugin import ARTIFACTS
from facefold.tracking.runs import FAMILY, LEVEL, Run

_RUNS = """
    SELECT run_uuid, {columns}
    FROM experiments JOIN runs USING (experiment_id) JOIN tags AS family USING (run_uuid) {join}
    WHERE experiments.name = ? AND family.key = ? AND {column} = ?
    AND experiments.lifecycle_stage = 'active' AND runs.lifecycle_stage = 'active'
    ORDER BY start_time DESC
"""
_BUNDLES = """
    SELECT model_versions.rowid, storage_location, artifact_uri
    FROM model_versions JOIN runs ON run_id = runs.run_uuid JOIN tags USING (run_uuid)
    WHERE key = ? AND value = 'bundle' AND storage_location LIKE '%/artifacts/model'
"""
_DEFAULT_EXPERIMENT = """
    UPDATE experiments SET artifact_location = ?, creation_time = ?, last_update_time = ?
"""
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "model_versions": "source",
}


@cache
def empty_database() -> bytes:
    """As MLflow makes it, by running its whole history of migrations. Kept beside the bytecode."""
    kept = Path(cache_from_source(__file__)).with_name(f"mlflow-{version('mlflow')}.db")
    with suppress(OSError):
        if stored := kept.read_bytes():
            return stored
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    # In memory, as each of the hundreds of steps would otherwise wait for the disk.
    # It lasts while our connection does, whether or not MLflow pools its own.
    name = "file:facefold-empty?mode=memory&cache=shared"
    with closing(sqlite3.connect(name, uri=True)) as memory:
        SqlAlchemyStore(f"sqlite:///{name}&uri=true", "unused:").engine.dispose()
        content = memory.serialize()
    with suppress(OSError), atomic(kept) as draft:  # An installation may be read-only.
        draft.write_bytes(content)
    return content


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

    def create(self, empty: bytes) -> None:
        """Whole or not at all: MLflow cannot open a database whose creation was cut short."""
        now = round(1000 * time.time())
        with atomic(self.path) as draft:
            draft.write_bytes(empty)
            with closing(sqlite3.connect(draft)) as connection, connection:
                connection.execute(_DEFAULT_EXPERIMENT, (f"{self.artifacts}/0", now, now))

    def artifact_root(self, experiment: str) -> str:
        rows = self._execute("SELECT artifact_location FROM experiments WHERE name = ?", experiment)
        return rows[0][0] if rows else self.artifacts

    def follow_move(self, experiment: str) -> None:
        """MLflow stores absolute locations, and has no call that changes them."""
        old = self.artifact_root(experiment)
        if old != self.artifacts and old.startswith("file:") and old.endswith(f"/{ARTIFACTS}"):
            with closing(self._connect()) as connection, connection:
                for table, column in _LOCATIONS.items():
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    connection.execute(update, (old, self.artifacts))
        for row, location, artifacts in self._execute(_BUNDLES, LEVEL):
            if location != (new := plugin.portable(f"{artifacts}/model")):
                self._execute(
                    "UPDATE model_versions SET storage_location = ? WHERE rowid = ?", new, row
                )

    def runs(self, experiment: str, column: str, value: str) -> list[Run]:
        """facefold's runs that have this value in the column `family.value` or `status`."""

        def select(columns: str, join: str = "") -> list[Any]:
            query = _RUNS.format(columns=columns, join=join, column=column)
            return self._execute(query, experiment, FAMILY, value)

        runs = {row[0]: Run(*row) for row in select("runs.name, status, start_time, artifact_uri")}
        for field, table in {
            "tags": "tags",
            "metrics": "latest_metrics",
            "params": "params",
        }.items():
            for run, key, content in select("t.key, t.value", f"JOIN {table} t USING (run_uuid)"):
                if run in runs:  # Another process may have added one since.
                    getattr(runs[run], field)[key] = content
        return list(runs.values())

    def _execute(self, statement: str, *values: Any) -> list[Any]:
        if not self.exists():
            return []
        with closing(self._connect()) as connection, connection:
            return connection.execute(statement, values).fetchall()

    def _connect(self) -> sqlite3.Connection:
        # Not read-only, which could not roll back the journal of a writer that was killed.
        return sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, timeout=20)
