"""The scheme `facefold:`, by which MLflow finds a registered model after its workspace has moved.

MLflow knows only absolute paths, and loads this module through an entry point to learn another way.
"""

from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

ARTIFACTS = "mlartifacts"


def portable(uri: str) -> str:
    """A `file:` URI under our scheme, if MLflow will know that."""
    if uri.startswith("file:") and _is_installed():
        return "facefold:" + uri.removeprefix("file:")
    return uri


def repository(uri: str, tracking_uri: str | None = None, registry_uri: str | None = None) -> Any:
    """The files beside the SQLite database in use, or else where they last were."""
    from mlflow import get_registry_uri
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
    from sqlalchemy import make_url

    location = "file:" + uri.removeprefix("facefold:")
    registry = registry_uri or get_registry_uri()
    if registry.startswith("sqlite:///"):
        inside = uri.rpartition(f"/{ARTIFACTS}/")[2]
        beside = Path(make_url(registry).database or "").resolve().parent / ARTIFACTS / inside
        if beside.exists():
            location = beside.as_uri()
    return LocalArtifactRepository(location)


@cache
def _is_installed() -> bool:
    return bool(entry_points(group="mlflow.artifact_repository", name="facefold"))
