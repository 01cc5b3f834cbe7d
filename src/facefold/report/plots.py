"""What each plot shows, taken from records."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from facefold.files import value_digest
from facefold.records.record import NO_ANSWER, Record
from facefold.report.boards import Board, grouped
from facefold.report.charts import Axis, Chart, Point, Series, Unit
from facefold.report.wording import count, percent, setting
from facefold.search.study import POPULATION

_FIT = ["seed", "fold"]


class Search(NamedTuple):
    """Records that differ in nothing but their sampler."""

    records: list[Record]
    charts: list[Chart]


def sampler(record: Record) -> str:
    return record.run["recipe"]["search"]["sampler"]


def is_searched(record: Record) -> bool:
    """A grid does not count: the order of its trials means nothing."""
    return sampler(record) not in ("none", "grid")


def best_so_far(record: Record) -> pd.Series:
    """The best completed trial's score by the number of trials, averaged over the fits."""
    trials = record.table("trials")
    scores = trials.assign(value=trials["value"].where(trials["state"] == "complete", 0))
    best = scores.pivot(index="trial", columns=_FIT, values="value").cummax().mean(axis=1)
    return best.set_axis(best.index + 1)


def mean_curves(record: Record) -> pd.DataFrame:
    """Losses and validation accuracy by epoch, averaged over the fits. Empty for an SVM."""
    curves = record.table("curves")
    return curves if curves.empty else curves.drop(columns=_FIT).groupby("epoch").mean()


def confusion(record: Record) -> pd.DataFrame:
    """Counts, with the truth down and the prediction across."""
    counts = record.metrics["confusion"]
    unanswered = [NO_ANSWER] if record.metrics["missing"] else []
    cells = [[row.get(name, 0) for name in [*counts, *unanswered]] for row in counts.values()]
    return pd.DataFrame(cells, list(counts), [*counts, *("no answer" for _ in unanswered)])


def searches(board: Board) -> list[Search]:
    def terms(record: Record) -> str:
        run, recipe = record.run, record.run["recipe"]
        shared = [run[key] for key in ("protocol", "test_digest", "seeds", "folds", "code")]
        search = recipe["search"] | {"sampler": None}
        return value_digest([shared, run["dataset"]["faces_digest"], recipe | {"search": search}])

    groups = grouped(sorted(filter(is_searched, board.records), key=sampler), terms)
    return [Search(records, search_charts(records)) for records in groups]


def search_charts(records: Sequence[Record]) -> list[Chart]:
    series = [_series(sampler(record), best_so_far(record), "steps") for record in records]
    progress = Chart.fitted(
        "Best so far", ("trials", "whole"), ("validation accuracy", "share"), series
    )
    return [progress, *(c for r in records if sampler(r) == "kgmo" for c in _molecule_paths(r))]


def training_charts(record: Record) -> list[Chart]:
    curves = mean_curves(record)
    if curves.empty:
        return []
    epochs: tuple[str, Unit] = ("epoch", "whole")
    losses = [
        _series("training", curves["train_loss"]),
        _series("validation", curves["validation_loss"]),
    ]
    accuracy = [_series("", curves["validation_accuracy"])]
    return [
        Chart.fitted("Loss", epochs, ("loss", "number"), losses),
        Chart.fitted("Validation accuracy", epochs, ("accuracy", "share"), accuracy),
    ]


def reliability(calibration: Mapping[str, Any]) -> Chart:
    points = [
        Point(row["confidence"], row["accuracy"], count(row["n"], "answer"))
        for row in calibration["bins"]
    ]
    ideal = Series("perfectly calibrated", [Point(0, 0), Point(1, 1)], "guide")
    axes = Axis("confidence", "share", 0, 1), Axis("accuracy", "share", 0, 1)
    return Chart("Reliability", *axes, [Series("after scaling", points, "path"), ideal])


def people(metrics: Mapping[str, Any]) -> Chart:
    ranked = sorted(metrics["people"].items(), key=lambda person: person[1]["accuracy"])
    points = [
        Point(
            place + 0.5,
            own["accuracy"],
            f"{name}: {percent(own['accuracy'])} of {own['n']:,}",
            (own["low"], own["high"]),
        )
        for place, (name, own) in enumerate(ranked)
    ]
    pooled = [Point(x, metrics["accuracy"]) for x in (0, len(points))]
    title = f"{count(len(points), 'person', 'people')}, hardest first"
    return Chart(
        "Accuracy per person",
        Axis(title, "whole", 0, len(points), labelled=False),
        Axis("accuracy", "share", 0, 1),
        [Series("one person", points, "dots"), Series("everyone", pooled, "guide")],
    )


def _molecule_paths(record: Record) -> list[Chart]:
    """One chart for each setting with a range, from the record's first fit."""
    trials = record.table("trials")
    trials = trials[(trials[_FIT] == trials[_FIT].iloc[0]).all(axis=1)]
    charts = []
    for key, domain in record.run["recipe"]["search"]["space"].items():
        if isinstance(domain, list):
            continue
        paths = [
            Series("", [_step(trial, key) for trial in own.to_dict("records")], "path")
            for _, own in trials.groupby(trials["trial"] % POPULATION)
        ]
        x = Axis.around("generation", "whole", [0, trials["trial"].max() // POPULATION])
        y = Axis.around(key, "log" if domain["log"] else "number", [domain["low"], domain["high"]])
        charts.append(Chart("Paths of KGMO's molecules", x, y, paths))
    return charts


def _step(trial: Mapping[str, Any], key: str) -> Point:
    outcome = percent(trial["value"]) if trial["state"] == "complete" else trial["state"]
    note = f"trial {trial['trial']} at {setting(trial[key])}: {outcome}"
    return Point(trial["trial"] // POPULATION, trial[key], note)


def _series(name: str, values: pd.Series, style: Any = "line") -> Series:
    points = [Point(x, y) for x, y in values[np.isfinite(values)].items()]
    return Series(name, points, style if len(points) > 1 else "dots")
