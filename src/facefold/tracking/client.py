"""Every write to a run, through MLflow's client. What a run holds already is not sent again."""

import json
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from facefold.records.run import DataInfo
from facefold.tracking import calls, process, view
from facefold.tracking.contents import Point
from facefold.tracking.runs import DESCRIPTION, PROCESS, Run
from facefold.tracking.store import Store

if TYPE_CHECKING:
    from mlflow import MlflowClient


class Client:
    """Use it under the store's lock. It keeps each `Run` that it is given up to date."""

    def __init__(self, store: Store) -> None:
        self._store, self._call = store, store.call
        store.check()
        store.follow_move()
        self.experiment_id, tags = self._call(
            calls.open_experiment, store.experiment, store.new_artifact_root
        )
        for key, value in view.experiment_tags(self.experiment_id).items():
            if key not in tags:
                self._call(calls.tag_experiment, self.experiment_id, key, value)
        self._view = tags.get(view.TAG, "")

    @property
    def mlflow(self) -> "MlflowClient":
        """MLflow's own client, in this process."""
        from mlflow import MlflowClient

        return MlflowClient(self._store.uri)

    def show_columns(self, keys: Iterable[str]) -> None:
        """Make sure that the comparison has a column for these metrics."""
        if not view.has_columns(self._view, keys):
            self._view = json.dumps(view.comparison(self._store.experiment_runs()))
            self._call(calls.tag_experiment, self.experiment_id, view.TAG, self._view)

    def artifacts_page(self, run: Run) -> str:
        return f"#/experiments/{self.experiment_id}/runs/{run.id}/artifacts"

    def create(self, name: str, tags: Mapping[str, Any], start: int | None = None) -> Run:
        texts = as_texts({**tags, PROCESS: process.this_process()})
        return self._call(calls.create_run, self.experiment_id, start, texts, name[:250])

    def rename(self, run: Run, name: str) -> None:
        self.log(run, tags={"mlflow.runName": name[:250]})
        run.name = name[:250]

    def describe(self, run: Run, text: str) -> None:
        """Unless it has a description, which may be the user's."""
        if DESCRIPTION not in run.tags:
            self.log(run, tags={DESCRIPTION: text})

    def log(
        self,
        run: Run,
        *,
        metrics: Mapping[str, float] = {},
        points: Iterable[Point] = (),
        params: Mapping[str, Any] = {},
        tags: Mapping[str, Any] = {},
    ) -> None:
        """`points` belong to curves. A param that is set stays, as MLflow cannot change one."""
        metrics = {key: value for key, value in metrics.items() if run.metrics.get(key) != value}
        params = {key: as_text(value) for key, value in params.items() if key not in run.params}
        tags = {key: text for key, text in as_texts(tags).items() if run.tags.get(key) != text}
        now = round(1000 * time.time())
        numbers = [(key, float(value), now, 0) for key, value in metrics.items()]
        # With a fixed time, MLflow drops a point that it is given again.
        numbers += [(key, float(value), run.start, int(step)) for key, value, step in points]
        if numbers or params or tags:
            self._call(calls.log, run.id, numbers, params, tags)
        run.metrics.update(metrics)
        run.params.update(params)
        run.tags.update(tags)

    def log_data_sets(self, run: Run, sets: Iterable[DataInfo]) -> None:
        inputs = [
            (data["name"], data["raw_digest"][:32], json.dumps({"uri": data["raw"]}))
            for data in sets
        ]
        self._call(calls.log_data_sets, run.id, inputs)

    def upload(self, run: Run, files: Mapping[str, bytes]) -> None:
        self._call(calls.upload, run.artifacts, files)

    def resume(self, run: Run) -> None:
        self.log(run, tags={PROCESS: process.this_process()})
        if run.status != "RUNNING":
            self._call(calls.resume, run.id)
            run.status = "RUNNING"

    def end(self, run: Run, status: str = "FINISHED", seconds: float | None = None) -> None:
        """`seconds` is the duration to show, where that is not the time since the run's start."""
        end = None if seconds is None else run.start + round(1000 * seconds)
        self._call(calls.end, run.id, status, end)
        run.status = status


def as_text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:6000]


def as_texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: as_text(value) for key, value in values.items() if value is not None}
