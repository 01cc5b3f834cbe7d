"""How MLflow's run table opens: a row an experiment and a column a protocol."""

import json

from facefold.tracking.ledger import LEVEL

_VIEW = "protocols"


def route(experiment_id: str) -> str:
    query = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
    return f"#/experiments/{experiment_id}/runs?{query}"


def experiment_tags() -> dict[str, str]:
    from facefold.settings.params import PROTOCOLS

    marks = ("", "invalid.")
    columns = [f"metrics.`{mark}{name}.accuracy`" for mark in marks for name in PROTOCOLS]
    state = {
        # The table loads 100 runs at a time, and one LOSO can have more folds than that.
        "searchFilter": f"tags.`{LEVEL}` != 'fold'",
        "orderByKey": "attributes.start_time",
        "orderByAsc": False,
        "selectedColumns": columns,
    }
    return {
        "mlflow.experimentKind": "custom_model_development",
        f"mlflow.sharedViewState.{_VIEW}": json.dumps(state),
    }
