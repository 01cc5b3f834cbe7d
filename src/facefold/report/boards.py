"""Records arranged for reading: one board a data set, with methods down and protocols across."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from facefold.analysis import comparison, leaks
from facefold.analysis.comparison import Gap, Ranking, strictness
from facefold.records.record import Record
from facefold.report.wording import flat, setting

Item = TypeVar("Item")
_MOST_DIFFERENCES = 2


class Column(NamedTuple):
    protocol: str
    tells: str


class Row(NamedTuple):
    name: str
    cells: list[Record | None]  # One for each of the board's columns.


class Board:
    """The records of one data set, or of one pair of training set and test set."""

    def __init__(self, title: str, records: Sequence[Record]) -> None:
        self.title = title
        # Of two rankings that are alike, the one on more samples leads.
        self.records = sorted(records, key=lambda r: (strictness(r), -r.metrics["n"]))
        self.synthetic = is_synthetic(records[0])
        self.restricted = any(is_restricted(record) for record in records)
        self.columns = list(dict.fromkeys(map(_column, self.records)))
        self.audited = max(self.records, key=lambda record: record.run["audit"]["samples"])
        self._names = experiment_names(self.records, "label")

    def name(self, record: Record) -> str:
        return self._names[record.run["experiment_key"]]

    @cached_property
    def rankings(self) -> list[Ranking]:
        return [] if self.synthetic else comparison.rankings(self.records)

    @cached_property
    def gaps(self) -> list[Gap]:
        return sorted(comparison.gaps(self.records), key=lambda gap: self._place(gap.new))

    @cached_property
    def rows(self) -> list[Row]:
        """In the order of the strictest ranking; what is not ranked follows by name."""
        rows = []
        for own in grouped(sorted(self.records, key=self._place), self.name):
            cells = {_column(record): record for record in own}
            rows.append(Row(self.name(own[0]), [cells.get(column) for column in self.columns]))
        return rows

    @property
    def in_order(self) -> list[Record]:
        return [record for row in self.rows for record in row.cells if record]

    @property
    def lead(self) -> Record:
        """The record that stands for the board where only one can be shown."""
        return self.rankings[0].records[0] if self.rankings else self.records[0]

    def _place(self, record: Record) -> tuple[int, str]:
        ranked = [self.name(other) for ranking in self.rankings for other in ranking.records]
        name = self.name(record)
        return ranked.index(name) if name in ranked else len(ranked), name


def boards(records: Iterable[Record]) -> list[Board]:
    """Real data first, and a data set before its trials on other sets."""
    distinct = {(r.run["experiment_key"], r.run["protocol"]): r for r in records}
    groups = grouped(
        (distinct[key] for key in sorted(distinct)),
        lambda record: tuple((data["name"], data["raw_digest"]) for data in _sets(record)),
    )
    groups.sort(key=lambda own: (is_synthetic(own[0]), len(_sets(own[0])), _title(own[0])))
    titles = [_title(own[0]) for own in groups]
    return [
        Board(title if titles.count(title) == 1 else f"{title} ({_data_hash(own[0])})", own)
        for title, own in zip(titles, groups, strict=True)
    ]


def experiment_names(records: Iterable[Record], field: str) -> dict[str, str]:
    """Each experiment's `field` by its key; equal ones gain what tells them apart."""
    runs: dict[str, Any] = {record.run["experiment_key"]: dict(record.run) for record in records}
    names = {}
    for alike in grouped(runs.values(), lambda run: run[field]):
        for run, suffix in zip(alike, _differences(alike), strict=True):
            names[run["experiment_key"]] = f"{run[field]} [{suffix}]" if suffix else run[field]
    return names


def caveat(record: Record) -> str:
    """Why a record's score is no result, or nothing."""
    if record.run["tells"] == leaks.INVALID:
        return "invalid"
    return "" if record.run["scored"] == "test" else "validation"


def is_synthetic(record: Record) -> bool:
    return any(data["synthetic"] for data in _sets(record))


def is_restricted(record: Record) -> bool:
    return any(data["restricted"] for data in _sets(record))


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _differences(runs: Sequence[Mapping[str, Any]]) -> list[str]:
    """The few settings in which `runs` differ, or else the start of their keys."""
    settings = [
        flat(run["recipe"] | run["dataset"]["preparation"])
        | {key: run[key] for key in ("seeds", "folds", "scored")}
        for run in runs
    ]
    keys = sorted({key for own in settings for key in own})
    keys = [key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)]
    suffixes = [
        ", ".join(f"{key.rpartition('.')[2]}={setting(own.get(key))}" for key in keys)
        for own in settings
    ]
    if len(keys) <= _MOST_DIFFERENCES and len(set(suffixes)) == len(runs):
        return suffixes
    return [run["experiment_key"][:6] for run in runs]


def _sets(record: Record) -> list[Any]:
    return [data for data in (record.run["dataset"], record.run["test_dataset"]) if data]


def _title(record: Record) -> str:
    return ", tested on ".join(data["name"] for data in _sets(record))


def _data_hash(record: Record) -> str:
    return ", ".join(data["raw_digest"][:6] for data in _sets(record))


def _column(record: Record) -> Column:
    return Column(record.run["protocol"], record.run["tells"])
