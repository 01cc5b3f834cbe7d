"""Comparing records: which method is best, how sure that is, and what known faces add."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from facefold.analysis import leaks
from facefold.analysis.statistics import LEVEL, Difference, difference, holm
from facefold.protocols.registry import rank
from facefold.records.record import Record


@dataclass(frozen=True)
class Duel:
    better: Record
    worse: Record
    difference: Difference
    p: float  # After Holm's correction over all duels of the ranking.

    @property
    def decided(self) -> bool:
        return self.p < 1 - LEVEL


@dataclass(frozen=True)
class Ranking:
    """Records of one data set under one protocol, tested on the same samples, best first."""

    records: list[Record]
    duels: list[Duel]

    @property
    def tied_with_best(self) -> list[Record]:
        """The records that cannot be told apart from the first."""
        beaten = [d.worse for d in self.duels if d.better is self.records[0] and d.decided]
        return [record for record in self.records[1:] if record not in beaten]

    @property
    def one_seed(self) -> bool:
        """If so, it compares fitted models, not methods: a refit might rank otherwise."""
        return any(len(record.run["seeds"]) == 1 for record in self.records)


@dataclass(frozen=True)
class Gap:
    """One experiment's accuracy on known faces minus that on new ones."""

    known: Record
    new: Record
    difference: Difference


def strictness(record: Record) -> tuple[int, int]:
    """A sort key that puts the strictest result first."""
    run = record.run
    return leaks.STRICTEST_FIRST.index(run["tells"]), rank(run["protocol"])


def is_ranked(record: Record) -> bool:
    return record.run["tells"] != leaks.INVALID and record.run["scored"] == "test"


def rankings(records: Sequence[Record]) -> list[Ranking]:
    """The strictest come first, and among equals those that compare more methods."""
    fields: dict[tuple[str, ...], list[Record]] = defaultdict(list)
    for record in filter(is_ranked, records):
        run = record.run
        fields[run["dataset"]["name"], run["protocol"], run["test_digest"]].append(record)
    ordered = sorted(
        fields.values(),
        key=lambda field: (strictness(field[0])[0], -len(field), strictness(field[0])),
    )
    return [_rank(field) for field in ordered]


def gaps(records: Sequence[Record]) -> list[Gap]:
    experiments: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(filter(is_ranked, records), key=strictness):
        experiments[record.run["experiment_key"]].append(record)
    found = []
    for own in experiments.values():
        known, new = (
            next((record for record in own if record.run["tells"] == kind), None)
            for kind in (leaks.KNOWN_FACES, leaks.NEW_FACES)
        )
        if known and new and (gap := difference(known.outcomes(), new.outcomes())):
            found.append(Gap(known, new, gap))
    return found


def _rank(records: list[Record]) -> Ranking:
    records = sorted(records, key=lambda record: -record.metrics["accuracy"])
    outcomes = {record: record.outcomes() for record in records}
    tested = [
        (better, worse, found)
        for better, worse in combinations(records, 2)
        if (found := difference(outcomes[better], outcomes[worse]))
    ]
    corrected = holm([found.p for _, _, found in tested])
    return Ranking(records, [Duel(*duel, p) for duel, p in zip(tested, corrected, strict=True)])
