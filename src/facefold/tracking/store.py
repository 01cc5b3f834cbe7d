"""Where runs are kept: a SQLite file, a database server or an MLflow server."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from facefold.tracking import calls, worker
from facefold.tracking.database import Database, empty_database
from facefold.tracking.plugin import ARTIFACTS
from facefold.tracking.runs import FAMILY, LEVEL, Family, Run

T = TypeVar("T")


class Store:
    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace.resolve()
        self.experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "facefold"
        self._uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
        self.is_http = self._uri.startswith(("http://", "https://"))
        self._is_sql = self._uri.startswith(("postgresql", "mysql", "mssql"))
        file = re.fullmatch(r"sqlite:///([^?]+).*", self._uri)
        self.database = Database(self.workspace / unquote(file[1])) if file else None
        self._lock = f"{self.database.path if self.database else self.workspace / 'mlflow.db'}.lock"

    @property
    def uri(self) -> str:
        return self.database.uri if self.database else self._uri

    @property
    def address(self) -> str:
        return str(self.database.path) if self.database else public(self._uri)

    def failure(self, error: Exception) -> str:
        """Libraries quote a URI's parts in many ways, so with a secret no text is passed on."""
        cause = error.kind if isinstance(error, worker.CallError) else type(error).__name__
        if self.database or self.address == self._uri:
            cause += ": " + str(error).partition("\n")[0][:200]
        return f"MLflow at {self.address} cannot be used ({cause})"

    def lock(self) -> FileLock:
        """Held from looking for a run until creating it, against other processes."""
        return FileLock(self._lock, is_singleton=True)

    @property
    def is_local(self) -> bool:
        """Are runs and artifacts both in files on this machine?"""
        return bool(self.database and _folder(self.database.artifact_root(self.experiment)))

    @property
    def new_artifact_root(self) -> str | None:
        if self.database:
            return self.database.artifacts
        return (self.workspace / ARTIFACTS).as_uri() if self._is_sql else None

    def follow_move(self) -> None:
        if self.database:
            self.database.follow_move(self.experiment)

    def lost_files(self, run: Run) -> bool:
        folder = _folder(run.artifacts) if self.database else None
        return folder is not None and not folder.is_dir()

    def prepare(self) -> None:
        """Have MLflow loaded meanwhile, for calls that are sure to come."""
        if self._keeps_files_here:
            worker.start()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """`function` takes MLflow's client first. The database is made if there is none."""
        if self.database and not self.database.exists():
            with self.lock():
                if not self.database.exists():
                    self.database.create(worker.run(empty_database))
        if self._keeps_files_here:
            return worker.run(calls.with_client, self.database, function, *arguments)
        return calls.with_client(self.uri, function, *arguments)

    def check(self) -> None:
        """Fails at once for a database server, where MLflow would retry for minutes."""
        if self._is_sql:
            self._has_tables()

    @cached_property
    def _keeps_files_here(self) -> bool:
        """Anything else may need credentials or plugins that only this process has."""
        return self.is_local

    def family(self, key: str) -> Family:
        """The runs of one `experiment_key`. Creates nothing."""
        if self.database:
            return Family(self.database.runs(self.experiment, "family.value", key))
        return Family(self.search(f"tags.`{FAMILY}` = '{key}'"))

    def running(self) -> list[Run]:
        if self.database:
            return self.database.runs(self.experiment, "status", "RUNNING")
        return self.search(f"tags.`{FAMILY}` != '' AND attributes.status = 'RUNNING'")

    def search(self, query: str) -> list[Run]:
        """Through the client."""
        if self._is_sql and not self._has_tables():
            return []
        return self.call(calls.search, self.experiment, query)

    def experiment_runs(self, prefix: str = "") -> list[Run]:
        """Those whose name may start with `prefix`: an odd character matches any."""
        like = "".join(letter if letter.isalnum() else "_" for letter in prefix)
        return self.search(f"tags.`{LEVEL}` = 'experiment' AND attributes.run_name LIKE '{like}%'")

    def _has_tables(self) -> bool:
        from sqlalchemy import NullPool, create_engine, inspect

        return inspect(create_engine(self._uri, poolclass=NullPool)).has_table("runs")


def public(uri: str) -> str:
    """A URI without its user, password and query, which may be secret."""
    scheme, slashes, rest = uri.partition("://")
    if not slashes:  # Such as libpq's `host=… password=…`.
        return "the given address" if re.search("[@=?]", uri) else uri
    secret, _, place = rest.rpartition("@")
    return scheme + slashes + ("" if "?" in secret else place.partition("?")[0])


def _folder(uri: str) -> Path | None:
    parts = urlsplit(uri)
    is_local = parts.scheme in ("", "file") and not parts.netloc
    return Path(url2pathname(parts.path)) if is_local else None
