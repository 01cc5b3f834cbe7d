"""Records by data set, with methods down and protocols across."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from facefold.analysis import comparison
from facefold.analysis.comparison import Gap, Ranking, grouped, is_ranked, on_curve, strictness
from facefold.analysis.metrics import metric_named
from facefold.analysis.naming import data_title, experiment_names, row_experiments
from facefold.analysis.statistics import Estimate, estimate
from facefold.protocols.registry import training_subjects
from facefold.records.record import Record
from facefold.records.run import DataInfo, data_sets


class Column(NamedTuple):
    protocol: str
    tells: str


class Row(NamedTuple):
    name: str
    cells: list[Record | None]  # One for each column.

    @property
    def records(self) -> list[Record]:
        return [record for record in self.cells if record]


class DatasetResults:
    """The records of one data set, or of one training set and test set, judged by one metric."""

    def __init__(self, title: str, records: Sequence[Record], metric: str) -> None:
        self.title, self.metric = title, metric
        self.metric_title = metric_named(metric).title
        rows = row_experiments(records)
        # Of two rankings that are alike, the one on more samples leads.
        self.records = sorted(rows, key=lambda r: (strictness(r), -r.metrics["n"]))
        self.synthetic = is_synthetic(records[0])
        self.marked_title = f"{title} (synthetic)" if self.synthetic else title
        self.restricted = any(data["restricted"] for r in records for data in data_sets(r.run))
        self.audited = max(self.records, key=lambda record: record.run["audit"]["samples"])
        run = self.audited.run
        self.audited_name = (run["test_dataset"] or run["dataset"])["name"]  # A record holds one.
        self.unaudited = [d["name"] for d in data_sets(run) if d["name"] != self.audited_name]
        leading = [record for record, key in rows.items() if record.run["experiment_key"] == key]
        names = experiment_names(leading, "label")
        self._names = {record: names[key] for record, key in rows.items()}
        self._scores: dict[tuple[Record, str], Estimate] = {}

    def name(self, record: Record) -> str:
        return self._names[record]

    def score(self, record: Record, metric: str | None = None) -> Estimate:
        key = record, metric or self.metric
        if key not in self._scores:
            self._scores[key] = estimate(record.outcomes(), key[1])
        return self._scores[key]

    @cached_property
    def rankings(self) -> list[Ranking]:
        return [] if self.synthetic else comparison.rankings(self.records, self.metric)

    @property
    def lead(self) -> Record:
        """The record that stands for them all where only one can be shown."""
        if self.rankings:
            return self.rankings[0].records[0]
        return min(self.records, key=lambda record: not is_ranked(record))

    @cached_property
    def columns(self) -> list[Column]:
        """That of the leading result, and then the strictest first."""
        records = [record for record in [self.lead, *self.records] if not on_curve(record)]
        return list(dict.fromkeys(map(_column, records)))

    @cached_property
    def rows(self) -> list[Row]:
        """In the order of the leading ranking; what is not ranked follows by name."""
        rows = []
        for own in self._by_method(record for record in self.records if not on_curve(record)):
            cells = {_column(record): record for record in own}
            rows.append(Row(self.name(own[0]), [cells.get(column) for column in self.columns]))
        return rows

    @cached_property
    def curves(self) -> dict[str, dict[int, Record]]:
        """Each method's learning curve: its records by the number of training subjects."""
        curves = {}
        for own in self._by_method(filter(on_curve, self.records)):
            points = {training_subjects(record.run["protocol"]) or 0: record for record in own}
            curves[self.name(own[0])] = dict(sorted(points.items()))
        return curves

    @property
    def curve_sizes(self) -> list[int]:
        return sorted({size for curve in self.curves.values() for size in curve})

    @property
    def in_table(self) -> list[Record]:
        return [record for row in self.rows for record in row.records]

    @property
    def on_curves(self) -> list[Record]:
        return [record for curve in self.curves.values() for record in curve.values()]

    @property
    def in_order(self) -> list[Record]:
        return self.in_table + self.on_curves

    @cached_property
    def gaps(self) -> list[Gap]:
        return [gap for row in self.rows if (gap := comparison.gap(row.records, self.metric))]

    @cached_property
    def extent(self) -> dict[str, Any]:
        """What the scores are about: all samples that took part, or the tested ones of two sets."""
        if self.lead.run["test_dataset"]:
            samples = self.lead.table("samples").iloc[self.lead.answers["row"].unique()]
        else:
            samples = max((record.table("samples") for record in self.records), key=len)
        subjects = samples["subject"].nunique() if "subject" in samples else None
        return {"samples": len(samples), "classes": samples["label"].unique(), "subjects": subjects}

    def _by_method(self, records: Iterable[Record]) -> list[list[Record]]:
        ranked = [self.name(record) for ranking in self.rankings for record in ranking.records]

        def place(record: Record) -> tuple[int, str]:
            name = self.name(record)
            return ranked.index(name) if name in ranked else len(ranked), name

        return grouped(sorted(records, key=place), self.name)


def by_dataset(records: Iterable[Record], metric: str = "accuracy") -> list[DatasetResults]:
    """Real data first, and a data set before its trials on other sets."""
    distinct = {(r.run["experiment_key"], r.run["protocol"]): r for r in records}
    groups = grouped(
        (distinct[key] for key in sorted(distinct)),
        lambda record: (data_title(record.run), *map(identity, data_sets(record.run))),
    )
    groups.sort(
        key=lambda own: (is_synthetic(own[0]), len(data_sets(own[0].run)), data_title(own[0].run))
    )
    titles = [data_title(own[0].run) for own in groups]
    found = []
    for title, own in zip(titles, groups, strict=True):
        if titles.count(title) > 1:
            title += f" ({', '.join(data['raw_digest'][:6] for data in data_sets(own[0].run))})"
        found.append(DatasetResults(title, own, metric))
    return found


def is_synthetic(record: Record) -> bool:
    return any(data["synthetic"] for data in data_sets(record.run))


def identity(data: DataInfo) -> tuple[str, str]:
    return data["name"], data["raw_digest"]


def _column(record: Record) -> Column:
    return Column(record.run["protocol"], record.run["tells"])
