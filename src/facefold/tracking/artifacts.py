"""The files of a protocol's run. None shows a face, as they may go to any server."""

import json
from typing import TYPE_CHECKING, Any

from facefold.tracking import contents

if TYPE_CHECKING:
    import pandas as pd

    from facefold.records.record import Record

_FIGURES = ("accuracy", "uar", "macro_f1", "low", "high", "value", "seconds")
_PLACES = dict.fromkeys((*_FIGURES, "fit_seconds", "predict_seconds"), 4)  # Settings stay whole.


def tables(record: "Record") -> dict[str, bytes]:
    """In the JSON form that MLflow draws as a table. Unlike CSV, no spreadsheet runs its cells."""
    import pandas as pd

    metrics = record.metrics
    frames = {
        "folds": pd.DataFrame(_fold_rows(record)),
        "trials": _trials(record),
        "people": pd.DataFrame([{"subject": who, **row} for who, row in metrics["people"].items()]),
        "unanswered_samples": pd.DataFrame(metrics["missing"].items(), columns=["id", "status"]),
    }
    files = {}
    for name, frame in frames.items():
        if len(frame):
            # MLflow leaves a column blank if its name has a dot.
            shown = frame.round(_PLACES).rename(columns=lambda column: column.replace(".", "_"))
            text = shown.to_json(orient="split", index=False, double_precision=15)
            files[f"{name}.json"] = text.encode()
    return files


def others(record: "Record") -> dict[str, bytes]:
    from facefold.report.figures import record_figures

    return {**record_figures(record), "run.json": json.dumps(record.stored, indent=1).encode()}


def _trials(record: "Record") -> "pd.DataFrame":
    """With each score and its settings first, as a screen shows few columns."""
    trials = record.table("trials")
    last = [name for name in trials if name in ("seed", "fold", "trial", "state", "seconds")]
    return trials[[*trials.columns.drop(last), *last]]


def _fold_rows(record: "Record") -> list[dict[str, Any]]:
    return [
        {
            "fold": name,
            **contents.fold_scores(record, name),
            **contents.chosen_params(record.run, fits),
            **contents.times(fits),
        }
        for name, fits in contents.fits_by_fold(record).items()
    ]
