"""What the plots of a search show."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from facefold.analysis.metrics import METRICS
from facefold.analysis.naming import setting
from facefold.records.record import Record
from facefold.report.charts import Lines, Scale
from facefold.report.drawing import Plot
from facefold.report.wording import printable, slug
from facefold.settings.samplers import POPULATION, is_kgmo

_FIT = ["seed", "fold"]


def sampler(record: Record) -> str:
    return record.run["recipe"].get("search", {}).get("sampler", "none")


def is_searched(record: Record) -> bool:
    """A grid does not count: the order of its trials means nothing."""
    return sampler(record) not in ("none", "grid") and not record.table("trials").empty


def best_so_far(record: Record) -> pd.Series:
    """The best completed trial's score by the number of trials, averaged over the fits."""
    trials = record.table("trials")
    scores = trials.assign(value=trials["value"].where(trials["state"] == "complete", 0))
    best = scores.pivot(index="trial", columns=_FIT, values="value").cummax().mean(axis=1)
    return best.set_axis(best.index + 1)


def search_progress(records: Sequence[Record], name: str, about: str) -> Lines:
    score = _trial_score(records[0])
    rows = [(sampler(record), *step) for record in records for step in best_so_far(record).items()]
    return Lines(
        name=name,
        title="Best trial so far, averaged over the fits",
        about=about,
        data=pd.DataFrame(rows, columns=["sampler", "trials", score]),
        x=("trials", "whole"),
        y=(score, "share"),
        series="sampler",
        style="steps",
    )


def search_plots(record: Record, about: str) -> Iterator[Plot]:
    score = _trial_score(record)
    trials = record.table("trials").rename(columns={"value": score})
    if trials.empty:
        return
    if is_searched(record):
        yield search_progress([record], "search", about)
    space = {k: v for k, v in record.run["recipe"]["search"]["space"].items() if k in trials}
    for key, domain in space.items():
        data = trials.loc[trials["state"] == "complete", [*_FIT, "trial", key, score]]
        if isinstance(domain, list):  # Choices stand evenly apart, as they may be words.
            data = data.sort_values(key, kind="stable")
            data[key] = data[key].map(lambda choice: printable(setting(choice)))
        yield Lines(
            name=slug("setting", key),
            title=f"{key} against the score, a dot a trial",
            about=about,
            data=data,
            x=(key, _scale(domain)),
            y=(score, "share"),
            style="cloud",
        )
    if not is_kgmo(sampler(record)):
        return
    first = trials[(trials[_FIT] == trials[_FIT].iloc[0]).all(axis=1)]
    generation, molecule = divmod(first["trial"], POPULATION)
    first = first.assign(generation=generation, molecule=[f"molecule {n + 1}" for n in molecule])
    ranges = [key for key, domain in space.items() if not isinstance(domain, list)]
    for number, key in enumerate(ranges, 1):
        yield Lines(
            name=f"molecules-{number}",
            title="Paths of KGMO's molecules in the first fit",
            about=about,
            data=first[["molecule", "generation", key, score]],
            x=("generation", "whole"),
            y=(key, _scale(space[key])),
            series="molecule",
            style="path",
        )


def _trial_score(record: Record) -> str:
    """A network's trials are scored by the metric that picks its epoch."""
    metric = record.run["settings"].get("training.metric", "accuracy")
    return f"validation {METRICS[metric].title if metric in METRICS else 'likelihood'}"


def _scale(domain: list[Any] | dict[str, Any]) -> Scale:
    return "log" if isinstance(domain, dict) and domain["log"] else "number"
