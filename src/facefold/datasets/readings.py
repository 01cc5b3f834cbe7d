"""One reading of a set's files, and the refusal that offers the readings there are."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

from facefold.datasets import folders, patterns
from facefold.datasets.arranging import as_arranged
from facefold.datasets.dataset import Samples, class_counts, counted, first_few, split_counts
from facefold.datasets.evidence import Evidence
from facefold.datasets.guessing import likely_patterns
from facefold.datasets.plausibility import classes_that_are_people, doubt
from facefold.datasets.tree import Tree
from facefold.errors import UserError

_TRIED, _OFFERED = 8, 4  # Patterns, at most.


class Reader(Protocol):
    def recognise(self, tree: Tree) -> bool: ...

    def read(self, tree: Tree) -> Samples: ...


@dataclass(frozen=True)
class Reading:
    layout: str
    tree: Tree
    samples: Samples
    doubt: str | None

    def offer(self) -> str:
        """The flag that asks for this reading, and what it yields."""
        rows, tree = self.samples.rows, self.tree
        flag = f"--pattern '{tree.pattern}'" if tree.pattern else f"--layout {self.layout}"
        clips = rows["source"].isin({*tree.series, *tree.videos})
        facts = [
            f"{len(rows):,} {'clips' if clips.mean() >= 0.5 else 'stills'}",
            f"classes {counted(class_counts(rows), 8)}",
        ]
        if "subject" in rows:
            subjects = sorted(rows["subject"].unique())
            facts.append(f"{len(subjects):,} subjects ({first_few(subjects)})")
        if "split" in rows:
            facts.append(f"splits {counted(split_counts(rows))}")
        return f"{flag}\n      {'; '.join(facts)}"


def by_layout(layout: str, reader: Reader, trees: list[Tree], named: bool) -> Reading | None:
    """Read the innermost of `trees` that has samples. The others wrap it."""
    for tree in trees[::-1]:
        samples = reader.read(tree)
        if len(samples.rows):
            found = doubt(tree, layout, samples, named)
            if layout not in ("table", "folders") and samples.pixels is None:
                samples = as_arranged(tree, samples)
            return Reading(layout, tree, samples, found)
    return None


def by_pattern(pattern: str | None, trees: list[Tree]) -> Reading | None:
    """A pattern may or may not spell out the folders that wrap the data; the sounder fit counts."""
    readings, errors = [], []
    for tree in trees:
        tree = replace(tree, pattern=pattern)
        try:
            samples = patterns.read(tree)
        except UserError as error:
            errors.append(error)
            continue
        if len(samples.rows):
            readings.append(Reading("pattern", tree, samples, doubt(tree, "pattern", samples)))
    if errors and not readings:
        raise errors[0]
    return min(readings, key=_faults, default=None)


def _faults(reading: Reading) -> tuple[bool, int]:
    """A field that is the same in every row may have caught a wrapping folder."""
    return reading.doubt is not None, int((reading.samples.rows.nunique() == 1).sum())


def refusal(cause: str, cure: str, trees: list[Tree], doubted: Reading | None = None) -> UserError:
    """An error that lists the readings that were tried and work, or else gives only the `cure`."""
    readings = [reading for reading in _alternatives(trees, doubted) if _has_classes(reading)]
    if not readings:
        return UserError(f"{cause}; {cure}.")
    offers = "".join(f"\n  {reading.offer()}" for reading in readings)
    return UserError(f"{cause}; {cure}. Or choose a reading:{offers}")


def class_folders(trees: list[Tree]) -> Reading | None:
    """The set as class folders, if that is a sound reading."""
    with suppress(UserError):
        reading = by_layout("folders", folders, trees, named=False)
        if reading and not reading.doubt and _has_classes(reading):
            return reading
    return None


def _alternatives(trees: list[Tree], doubted: Reading | None) -> Iterator[Reading]:
    if doubted and doubted.layout != "folders":
        yield from filter(None, [class_folders(trees), doubted])
        return
    yield from islice(_sound_patterns(trees), _OFFERED)
    if doubted and not doubt(doubted.tree, doubted.layout, doubted.samples, named=True):
        yield doubted


def _sound_patterns(trees: list[Tree]) -> Iterator[Reading]:
    media = len(trees[-1].media)
    for pattern in islice(dict.fromkeys(likely_patterns(trees[-1])), _TRIED):
        try:
            reading = by_pattern(pattern, trees)
        except UserError:
            continue
        if reading and not reading.doubt:
            series = reading.tree.series
            used = sum(len(series.get(name, [name])) for name in reading.samples.rows["source"])
            case = Evidence(reading.tree, reading.samples)
            if 2 * used > media and not classes_that_are_people(case):
                yield reading


def _has_classes(reading: Reading) -> bool:
    return reading.samples.rows["label"].nunique() > 1
