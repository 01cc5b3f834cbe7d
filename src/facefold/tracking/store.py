"""Where runs are kept: a SQLite file, a database server or an MLflow server."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from facefold.tracking.database import ARTIFACTS, Database
from facefold.tracking.ledger import FAMILY, Family, Run

if TYPE_CHECKING:
    from mlflow import MlflowClient

_NO_OUTSIDE_REQUESTS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # A later sync is the retry.
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "PGCONNECT_TIMEOUT": "10",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # Its log lines can quote the URI.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


class Store:
    def __init__(self, workspace: Path) -> None:
        # Here and not beside the import: changing the environment is unsafe among threads.
        os.environ.update(_NO_OUTSIDE_REQUESTS)
        for name, value in _DEFAULTS.items():
            os.environ.setdefault(name, value)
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
            return Family(self.database.runs(self.experiment, key))
        if self._is_sql and not self._has_tables():
            return Family([])
        client, token = self.connect(), None
        runs: list[Run] = []
        experiment = client.get_experiment_by_name(self.experiment)
        while experiment and experiment.lifecycle_stage == "active":
            query = f"tags.`{FAMILY}` = '{key}'"
            page = client.search_runs([experiment.experiment_id], query, page_token=token)
            runs += map(as_run, page)
            if not (token := page.token):
                break
        return Family(runs)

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
    return Run(
        info.run_id, info.status, info.start_time, info.artifact_uri, data.tags, data.metrics
    )


def _folder(uri: str) -> Path | None:
    parts = urlsplit(uri)
    is_local = parts.scheme in ("", "file") and not parts.netloc
    return Path(url2pathname(parts.path)) if is_local else None
