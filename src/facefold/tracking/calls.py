"""Calls to MLflow's client, on plain values, so that another process can make them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from facefold.tracking.database import Database
from facefold.tracking.runs import Run

if TYPE_CHECKING:
    from mlflow import MlflowClient


def with_client(place: Database | str, call: Any, *arguments: Any) -> Any:
    from mlflow import MlflowClient

    return call(MlflowClient(place if isinstance(place, str) else place.uri), *arguments)


def open_experiment(
    mlflow: "MlflowClient", name: str, artifact_root: str | None
) -> tuple[str, dict[str, str]]:
    """Its id and tags. It is created or restored if need be."""
    experiment = mlflow.get_experiment_by_name(name)
    if experiment is None:
        return mlflow.create_experiment(name, artifact_root), {}
    if experiment.lifecycle_stage != "active":  # Its name cannot be used again.
        mlflow.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id, experiment.tags


def tag_experiment(mlflow: "MlflowClient", experiment_id: str, key: str, value: str) -> None:
    mlflow.set_experiment_tag(experiment_id, key, value)


def search(mlflow: "MlflowClient", experiment_name: str, query: str) -> list[Run]:
    runs: list[Run] = []
    experiment, token = mlflow.get_experiment_by_name(experiment_name), None
    while experiment and experiment.lifecycle_stage == "active":
        page = mlflow.search_runs([experiment.experiment_id], query, page_token=token)
        runs += map(_as_run, page)
        if not (token := page.token):
            break
    return runs


def create_run(
    mlflow: "MlflowClient", experiment_id: str, start: int | None, tags: dict[str, str], name: str
) -> Run:
    return _as_run(mlflow.create_run(experiment_id, start, tags, name))


def log(
    mlflow: "MlflowClient",
    run_id: str,
    metrics: Iterable[tuple[str, float, int, int]],
    params: Mapping[str, str],
    tags: Mapping[str, str],
) -> None:
    """A metric is a key, a value, a time and a step."""
    from mlflow.entities import Metric, Param, RunTag

    mlflow.log_batch(
        run_id,
        [Metric(*metric) for metric in metrics],
        [Param(*param) for param in params.items()],
        [RunTag(*tag) for tag in tags.items()],
        synchronous=True,
    )


def log_data_sets(
    mlflow: "MlflowClient", run_id: str, sets: Iterable[tuple[str, str, str]]
) -> None:
    """A data set is a name, a digest and a source."""
    from mlflow.entities import Dataset, DatasetInput

    inputs = [DatasetInput(Dataset(name, digest, "local", source)) for name, digest, source in sets]
    mlflow.log_inputs(run_id, inputs)


def upload(mlflow: "MlflowClient", location: str, files: Mapping[str, bytes]) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        # `log_artifacts` of the client would remember a run's location across a move.
        get_artifact_repository(location, mlflow.tracking_uri).log_artifacts(folder)


def resume(mlflow: "MlflowClient", run_id: str) -> None:
    mlflow.update_run(run_id, "RUNNING")


def end(mlflow: "MlflowClient", run_id: str, status: str, time: int | None) -> None:
    mlflow.set_terminated(run_id, status, time)


def _as_run(run: Any) -> Run:
    info, data = run.info, run.data
    about = info.run_id, info.run_name, info.status, info.start_time, info.artifact_uri
    return Run(*about, data.tags, data.metrics, data.params)
