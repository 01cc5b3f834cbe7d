"""How MLflow's run table opens: a row an experiment and a column a protocol."""

import json

from facefold.tracking.ledger import LEVEL

_VIEW = "protocols"


def route(experiment_id: str) -> str:
    query = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
    return f"#/experiments/{experiment_id}/runs?{query}"


def landing_page(experiment_id: str) -> str:
    """Sets what MLflow keeps only in the browser, then opens the table."""
    settings = {
        "mlflow.workflowType_v1": '"machine_learning"',
        "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": "true",  # Its panel would cover columns.
    }
    return (
        f"<!doctype html><script>Object.assign(localStorage, {json.dumps(settings)});"
        f'location.replace("/{route(experiment_id)}")</script>'
    )


def experiment_tags(experiment_id: str) -> dict[str, str]:
    from facefold.protocols.registry import PROTOCOLS

    marks = ("", "invalid.")
    keys = [f"{mark}{name}.accuracy" for mark in marks for name in PROTOCOLS]
    columns = {f"metrics.`{key}`": 22 + 7 * len(key) for key in keys}  # Pixels that fit the title.
    widths = {"attributes.`Run Name`": 330, "runDateAndNestInfo": 140, **columns}
    state = {
        # The table loads 100 runs at a time, and one LOSO can have more folds than that.
        "searchFilter": f"tags.`{LEVEL}` != 'fold'",
        "orderByKey": "attributes.start_time",
        "orderByAsc": False,
        "selectedColumns": list(columns),  # Those that no run has are not drawn.
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    return {
        "mlflow.experimentKind": "custom_model_development",
        "mlflow.note.content": f"[Compare the protocols side by side]({route(experiment_id)})",
        f"mlflow.sharedViewState.{_VIEW}": json.dumps(state),
    }
