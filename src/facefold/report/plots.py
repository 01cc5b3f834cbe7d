"""What the plots of one record show."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from facefold.analysis.grouping import is_synthetic
from facefold.analysis.naming import data_title
from facefold.records.record import NO_ANSWER, Record
from facefold.report.charts import Dots, Heatmap, Lines
from facefold.report.drawing import Plot
from facefold.report.trials import search_plots
from facefold.report.wording import count, marks, percent

_MOST_NAMED = 40  # Subjects, beyond which a plot has no room for their names.
_VALIDATION = "validation accuracy"


def record_plots(record: Record) -> dict[str, Plot]:
    """Those that apply, by name. None shows a face."""
    run = record.run
    words = [run["protocol"], run["tells"], *(mark for mark in marks(record) if mark != "invalid")]
    if is_synthetic(record):
        words.append("synthetic")
    score = f"accuracy {percent(record.metrics['accuracy'])}"  # No table stands beside a file.
    about = f"{run['label']} on {data_title(run)}: {', '.join(words)}; {score}"
    plots = [
        *_scores(record.metrics, about),
        *_training(mean_curves(record), about),
        *search_plots(record, about),
    ]
    return {plot.name: plot for plot in plots}


def mean_curves(record: Record) -> pd.DataFrame:
    """Losses and validation accuracy by epoch, averaged over the fits. Empty for an SVM."""
    curves = record.table("curves")
    return curves if curves.empty else curves.drop(columns=["seed", "fold"]).groupby("epoch").mean()


def confusion(metrics: dict[str, Any]) -> pd.DataFrame:
    """A row a cell, with its share of the true label's samples."""
    counts = metrics["confusion"]
    answers = [*counts, NO_ANSWER] if metrics["missing"] else list(counts)
    cells = [
        (label, name or "no answer", row.get(name, 0), row.get(name, 0) / (sum(row.values()) or 1))
        for label, row in counts.items()
        for name in answers
    ]
    return pd.DataFrame(cells, columns=["label", "predicted", "count", "share"])


def worst_first(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    subjects = [{"subject": name, **own} for name, own in metrics["people"].items()]
    return sorted(subjects, key=lambda subject: subject["accuracy"])


def _scores(metrics: dict[str, Any], about: str) -> Iterator[Plot]:
    yield Heatmap(
        name="confusion",
        title="Confusion matrix" + (", of all seeds' answers" if len(metrics["seeds"]) > 1 else ""),
        about=about,
        data=confusion(metrics).rename(columns={"label": "truth", "share": "share of the row"}),
        down="truth",
        across="predicted",
        value="share of the row",
        text="count",
    )
    if metrics["people"]:
        yield _subjects(metrics, about)
    if metrics["calibration"]:
        yield Lines(
            name="reliability",
            title="Reliability",
            about=about,
            data=pd.DataFrame(metrics["calibration"]["bins"]),
            x=("confidence", "share"),
            y=("accuracy", "share"),
            style="path",
            guide=("perfectly calibrated", 0, 1),
            whole_range="xy",
        )
    if metrics["stress"]:
        rows = [{"condition": name, **own} for name, own in metrics["stress"].items()]
        yield Dots(
            name="stress",
            title=f"Under changed conditions, on {count(rows[0]['n'], 'sample')}",
            about=about,
            data=pd.DataFrame(rows),
            row="condition",
            value="accuracy",
            guide=("unchanged", rows[0]["unchanged"]),
        )
    if metrics["attributes"]:
        rows = [
            {"group": f"{attribute}: {value}", **own}
            for attribute, values in metrics["attributes"].items()
            for value, own in values.items()
        ]
        yield Dots(
            name="attributes",
            title="Accuracy by attribute",
            about=about,
            data=pd.DataFrame(rows),
            row="group",
            value="accuracy",
            guide=("all samples", metrics["accuracy"]),
        )


def _subjects(metrics: dict[str, Any], about: str) -> Plot:
    data = pd.DataFrame(worst_first(metrics))
    shared: dict[str, Any] = {
        "name": "people",
        "title": "Accuracy by subject, worst first",
        "about": about,
    }
    everyone = metrics["accuracy"]
    if len(data) <= _MOST_NAMED:
        guide = "all subjects", everyone
        return Dots(**shared, data=data, row="subject", value="accuracy", guide=guide)
    return Lines(
        **shared,
        data=data.assign(place=data.index + 1),
        x=("place", "whole"),
        y=("accuracy", "share"),
        style="cloud",
        guide=("all subjects", everyone, everyone),
        whole_range="y",
    )


def _training(curves: pd.DataFrame, about: str) -> Iterator[Plot]:
    if curves.empty:
        return
    curves = curves.replace([np.inf, -np.inf], np.nan).reset_index()
    parts = curves.rename(columns={"train_loss": "training", "validation_loss": "validation"})
    yield Lines(
        name="loss",
        title="Loss, averaged over the fits",
        about=about,
        data=parts.melt("epoch", ["training", "validation"], "part", "loss"),
        x=("epoch", "whole"),
        y=("loss", "number"),
        series="part",
    )
    yield Lines(
        name="validation",
        title="Validation accuracy, averaged over the fits",
        about=about,
        data=pd.DataFrame({"epoch": curves["epoch"], _VALIDATION: curves["validation_accuracy"]}),
        x=("epoch", "whole"),
        y=(_VALIDATION, "share"),
    )
