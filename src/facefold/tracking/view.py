"""The comparison: MLflow's run table with a row an experiment and columns for each protocol.

MLflow documents neither a saved view nor what it keeps in the browser. A browser test covers both,
and pyproject.toml allows only the versions that it has passed on.
"""

import json
from collections.abc import Iterable
from typing import Any

from facefold.tracking.runs import DESCRIPTION, LEVEL, Run

TAG = "mlflow.sharedViewState.protocols"
_METRICS = ("accuracy", "uar")

# MLflow opens the table as it was last left, so the comparison is stored as if it had been.
# Only columns that this browser was never offered are added later: the user's changes stay.
_SCRIPT = """<script>(function (experiment, route, view) {
  const saved = `MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`;
  const offered = `facefold.columns.${experiment}`;
  const known = JSON.parse(localStorage[offered] ?? "[]");
  const added = view.selectedColumns.filter((column) => !known.includes(column));
  const state = JSON.parse((known.length && localStorage[saved]) || JSON.stringify(view));
  if (added.length) {
    state.selectedColumns = [...new Set([...state.selectedColumns, ...added])];
    state.columnOrder = view.columnOrder;
    state.columnWidths = {...view.columnWidths, ...state.columnWidths};
  }
  localStorage[saved] = JSON.stringify(state);
  localStorage[offered] = JSON.stringify([...known, ...added]);
  localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
  if (["", "#/"].includes(location.hash)) history.replaceState(null, "", route);
})(...%s)</script>"""


def comparison(experiment_runs: Iterable[Run]) -> dict[str, Any]:
    """The table's state. Columns that no run has yet are not drawn, but appear with one."""
    from facefold.protocols.registry import PROTOCOLS

    keys = {key for run in experiment_runs for key in run.metrics}
    logged = sorted(key.removesuffix(".accuracy") for key in keys if key.endswith(".accuracy"))
    protocols = [*PROTOCOLS, *(name for name in logged if name not in PROTOCOLS)]
    titles = [f"{protocol}.{metric}" for metric in _METRICS for protocol in protocols]
    columns = {_column(title): 22 + 7 * len(title) for title in titles}  # Pixels that fit it.
    widths = {"attributes.`Run Name`": 330, "runDateAndNestInfo": 140, **columns}
    return {
        # The table loads 100 runs at a time, and one LOSO can have more folds than that.
        "searchFilter": f"tags.`{LEVEL}` != 'fold'",
        "orderByKey": "attributes.start_time",
        "orderByAsc": False,
        "selectedColumns": list(columns),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }


def has_columns(view: str, keys: Iterable[str]) -> bool:
    return all(_column(key) in view for key in keys if key.endswith(_METRICS))


def experiment_tags(experiment_id: str) -> dict[str, str]:
    """These lead to the comparison in an MLflow UI that is not ours."""
    link = f"{_route(experiment_id)}?workflowType=machine_learning&viewStateShareKey=protocols"
    return {
        "mlflow.experimentKind": "custom_model_development",
        DESCRIPTION: f"[Compare the protocols side by side]({link})",
    }


def script(experiment_id: str, view: dict[str, Any]) -> str:
    """To run before MLflow's own."""
    arguments = json.dumps([experiment_id, _route(experiment_id), view])
    return _SCRIPT % arguments.replace("<", "\\u003c")


def _route(experiment_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs"


def _column(key: str) -> str:
    return f"metrics.`{key}`"
