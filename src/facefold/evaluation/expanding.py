"""One request as its experiments: a grid has one a variant, and a matrix one a pair of sets."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, NamedTuple

from facefold.datasets.store import Dataset
from facefold.errors import UserError
from facefold.evaluation.method import Method
from facefold.files import value_digest
from facefold.protocols.registry import (
    CLUSTER_KFOLD,
    CROSS_DATASET,
    LEAVE_ONE_DATASET_OUT,
    default_protocols,
    rank,
)


class Arrangement(NamedTuple):
    train: Sequence[Dataset]
    test: Dataset | None
    protocols: Sequence[Any]

    @property
    def name(self) -> str:
        trained = "+".join(data.name for data in self.train)
        return f"{trained}-to-{self.test.name}" if self.test else trained

    @property
    def clips(self) -> bool:
        return all(data.clips for data in self.train)


def check_request(paths: int, tests: int, protocols: Sequence[Any], validation_only: bool) -> None:
    """What can be refused before any data is read."""
    if tests and any(protocol != CROSS_DATASET for protocol in protocols):
        raise UserError("Only cross-dataset takes a --test set; drop it, or the other protocols.")
    if tests and validation_only:
        raise UserError("--validation-only reads no test set; drop it, or drop --test.")
    for protocol in (CROSS_DATASET, LEAVE_ONE_DATASET_OUT):
        if protocol in protocols and paths == 1 and not tests:
            raise UserError(f"{protocol} needs a second set: another path, or one in --test.")


def arrangements(
    train: Sequence[Dataset],
    tests: Sequence[Dataset],
    protocols: Sequence[Any],
    method_for: Callable[[bool], Method],
) -> Iterator[Arrangement]:
    """Several sets are pooled, except under cross-dataset without `tests`: that is a matrix, with
    every ordered pair, and each set by itself on the diagonal."""
    sets = _named_apart([*train, *tests])
    train, tests = sets[: len(train)], sets[len(train) :]

    def defaults(data: Dataset) -> list[str]:
        return default_protocols(data.manifest, not method_for(data.clips).estimator.validates)

    if tests:
        yield from (Arrangement(train, test, [CROSS_DATASET]) for test in tests)
        return
    if not protocols:
        protocols = defaults(train[0]) if len(train) == 1 else [LEAVE_ONE_DATASET_OUT]
    if pooled := [protocol for protocol in protocols if protocol != CROSS_DATASET]:
        yield Arrangement(train, None, pooled)
    if CROSS_DATASET in protocols:
        for data in train:
            own = defaults(data)
            sure = [protocol for protocol in own if protocol != CLUSTER_KFOLD]
            strictest = "subject-kfold" if "subject-kfold" in own else min(sure, key=rank)
            yield Arrangement([data], None, [strictest])
        for first, second in permutations(train, 2):
            yield Arrangement([first], second, [CROSS_DATASET])


def folder_name(*parts: str) -> str:
    return re.sub(r"[^\w+-]+", "-", "-".join(filter(None, parts))).strip("-")[:120]


def variant_name(variant: Mapping[str, Any]) -> str:
    """`weight-0.5-3f9a1c`. The hash keeps apart values that look alike in a folder's name."""
    words = [f"{key.rpartition('.')[2]}-{value}" for key, value in variant.items()]
    return f"{folder_name(*words)[:60]}-{value_digest(variant)[:6]}" if variant else ""


def _named_apart(sets: Sequence[Dataset]) -> list[Dataset]:
    named: list[Dataset] = []
    for data in sets:
        name, number = data.name, 1
        while any(other.name == name for other in named):
            number += 1
            name = f"{data.name}-{number}"
        named.append(data if name == data.name else replace(data, name=name))
    return named
