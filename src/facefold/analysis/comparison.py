"""Comparing records: which method is best, how sure that is, and what known faces add."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeVar

from facefold.analysis import leaks
from facefold.analysis.statistics import LEVEL, Difference, difference, estimate, holm
from facefold.protocols.registry import rank, training_subjects
from facefold.records.record import Record

Item = TypeVar("Item")


@dataclass(frozen=True)
class PairedTest:
    better: Record
    worse: Record
    difference: Difference
    p: float  # After Holm's correction over all tests of the ranking.

    @property
    def significant(self) -> bool:
        return self.p < 1 - LEVEL


@dataclass(frozen=True)
class Ranking:
    """Records of one data set under one protocol, tested on the same samples, best first."""

    records: list[Record]
    tests: list[PairedTest]

    @property
    def tied_with_best(self) -> list[Record]:
        """The records that cannot be told apart from the first."""
        best, *others = self.records
        beaten = [test.worse for test in self.tests if test.better is best and test.significant]
        return [record for record in others if record not in beaten]

    @property
    def one_seed(self) -> bool:
        """If so, it compares fitted models, not methods: a refit might rank otherwise."""
        return any(len(record.run["seeds"]) == 1 for record in self.records)


@dataclass(frozen=True)
class Gap:
    """One method's score on known faces minus that on new ones."""

    known: Record
    new: Record
    difference: Difference


def strictness(record: Record) -> tuple[int, int, str]:
    """A sort key that puts the strictest result first."""
    protocol = record.run["protocol"]
    return leaks.STRICTEST_FIRST.index(record.run["tells"]), rank(protocol), protocol


def caveat(record: Record) -> str:
    """Why a record's score is no result, or nothing."""
    if record.run["tells"] == leaks.INVALID:
        return "invalid"
    return "" if record.run["scored"] == "test" else "validation"


def on_curve(record: Record) -> bool:
    """Whether it is a point of a learning curve, which is trained on less than it could be."""
    return training_subjects(record.run["protocol"]) is not None


def is_ranked(record: Record) -> bool:
    return not caveat(record) and not on_curve(record)


def rankings(records: Sequence[Record], metric: str = "accuracy") -> list[Ranking]:
    """Those that tell most come first, then those of more methods, then the stricter protocols."""
    tests = grouped(
        filter(is_ranked, records),
        lambda r: (r.run["dataset"]["name"], strictness(r), r.run["test_digest"]),
    )
    tests.sort(key=lambda own: (strictness(own[0])[0], -len(own), strictness(own[0])))
    return [_rank(own, metric) for own in tests]


def gap(records: Sequence[Record], metric: str = "accuracy") -> Gap | None:
    """Between the first of one method's `records` on known faces, and the first on new ones."""
    ranked = list(filter(is_ranked, records))
    known = [record for record in ranked if record.run["tells"] == leaks.KNOWN_FACES]
    new = [record for record in ranked if record.run["tells"] in (leaks.NEW_FACES, leaks.INFERRED)]
    if known and new and (found := difference(known[0].outcomes(), new[0].outcomes(), metric)):
        return Gap(known[0], new[0], found)
    return None


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _rank(records: list[Record], metric: str) -> Ranking:
    outcomes = {record: record.outcomes() for record in records}
    records = sorted(records, key=lambda record: -estimate(outcomes[record], metric).value)
    pairs = [
        (better, worse, found)
        for better, worse in combinations(records, 2)
        if (found := difference(outcomes[better], outcomes[worse], metric))
    ]
    corrected = holm([found.p for _, _, found in pairs])
    tests = [PairedTest(*pair, p) for pair, p in zip(pairs, corrected, strict=True)]
    return Ranking(records, tests)
