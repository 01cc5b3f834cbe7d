"""Where runs are kept: a SQLite file, a database server or an MLflow server."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from facefold.tracking.database import Database
from facefold.tracking.plugin import ARTIFACTS
from facefold.tracking.runs import FAMILY, LEVEL, Family, Run

if TYPE_CHECKING:
    from mlflow import MlflowClient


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
        cause = type(error).__name__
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

    def connect(self) -> "MlflowClient":
        """A client, with the database made if there is none."""
        from mlflow import MlflowClient

        if self.database:
            with self.lock():
                if not self.database.exists():
                    self.database.create()
        elif self._is_sql:
            self._has_tables()  # Fails at once, where MLflow would retry for minutes.
        return MlflowClient(self.uri)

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
        client, token = self.connect(), None
        runs: list[Run] = []
        experiment = client.get_experiment_by_name(self.experiment)
        while experiment and experiment.lifecycle_stage == "active":
            page = client.search_runs([experiment.experiment_id], query, page_token=token)
            runs += map(as_run, page)
            if not (token := page.token):
                break
        return runs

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


def as_run(run: Any) -> Run:
    info, data = run.info, run.data
    about = info.run_id, info.run_name, info.status, info.start_time, info.artifact_uri
    return Run(*about, data.tags, data.metrics, data.params)


def _folder(uri: str) -> Path | None:
    parts = urlsplit(uri)
    is_local = parts.scheme in ("", "file") and not parts.netloc
    return Path(url2pathname(parts.path)) if is_local else None
