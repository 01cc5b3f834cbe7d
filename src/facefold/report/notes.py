"""What must be said beside a score, a gap or a matrix, the same in every format."""

from collections.abc import Sequence

from facefold.analysis.comparison import Gap, grouped
from facefold.analysis.doubts import doubted_by_audit
from facefold.analysis.grouping import DatasetResults
from facefold.analysis.matrix import Matrix
from facefold.analysis.statistics import estimate
from facefold.analysis.summary import leaked
from facefold.protocols.registry import counts_folds
from facefold.records.record import Record
from facefold.report.text import shortcuts
from facefold.report.wording import MARKS, NEW, count, marks, percent, points, scored, unanswered

DOUBTFUL = (
    "Doubtful labels are the audit's, the same for every method. They include right labels that "
    "are hard, so a score rises without them even on a sound set: quote the full score."
)


def score_notes(own: DatasetResults, records: Sequence[Record]) -> list[str]:
    notes = [
        f"{own.name(record)}, {record.run['protocol']}: {'; '.join(found)}."
        for record in records
        if (found := remarks(own, record))
    ]
    return [*notes, *explanations(own, records)]


def explanations(own: DatasetResults, records: Sequence[Record]) -> list[str]:
    """Why scores tell less than their protocols would, and what their marks mean."""
    notes = list(dict.fromkeys(line for each in records for line in shortcuts(each.run["audit"])))
    doubted = [record for record in records if record.run["reasons"]]
    for alike in grouped(doubted, lambda record: (own.name(record), *record.run["reasons"])):
        protocols = ", ".join(record.run["protocol"] for record in alike)
        notes.append(f"{own.name(alike[0])}, {protocols}: {' '.join(alike[0].run['reasons'])}")
    used = {mark for record in records for mark in marks(record)}
    return notes + [f"{mark}: {meaning}" for mark, meaning in MARKS.items() if mark in used]


def matrix_notes(matrix: Matrix) -> list[str]:
    notes = ["Two sets are scored on the classes that they share, so cells may not compare."]
    for train, row in zip(matrix.names, matrix.cells, strict=True):
        for test, cell in zip(matrix.names, row, strict=True):
            if cell is None:
                continue
            run = cell.record.run
            if train == test:
                notes.append(f"Within {train}: {run['protocol']}, {run['tells']}.")
            elif run["tells"] not in NEW:
                notes.append(" ".join([f"{train} to {test}: {run['tells']}.", *run["reasons"]]))
            notes += [f"{train} to {test}: {mark}." for mark in marks(cell.record)]
    return notes


def gap_lines(own: DatasetResults) -> list[str]:
    lines = []
    for gap in own.gaps:
        known, new, difference = gap.known.run, gap.new.run, gap.difference
        line = (
            f"{own.name(gap.new)}: {known['tells']} ({known['protocol']}) minus {new['tells']} "
            f"({new['protocol']}) is {points(difference)}"
        )
        if is_partial(gap):
            line += f", from {percent(difference.first)} and {percent(difference.second)}"
        lines.append(" ".join([f"{line}.", *gap_remarks(gap)]))
    return lines


def is_partial(gap: Gap) -> bool:
    return gap.difference.n < max(gap.known.metrics["n"], gap.new.metrics["n"])


def gap_remarks(gap: Gap) -> list[str]:
    """Why its two scores may differ from those of the table, and what a negative gap means."""
    remarks = []
    if is_partial(gap):
        remarks.append(f"Both scores are on the {gap.difference.n:,} samples that both tests hold.")
    if gap.difference.high < 0:
        remarks.append(
            "The gap is negative: the two protocols train on different samples, and here that "
            "outweighed knowing the face."
        )
    elif gap.difference.mean < 0:
        remarks.append("The gap is negative, but within chance: knowing the face did not help.")
    return remarks


def remarks(own: DatasetResults, record: Record) -> list[str]:
    """What qualifies one score."""
    classes = record.run["recipe"].get("classes")
    found = [
        f"only {', '.join(classes)}" if classes else "",
        _selection(own, record),
        _folds(own, record),
        _by_set(record, own.metric),
        unanswered(record.metrics["missing"]),
        without_leaks(record, own.metric),
    ]
    return [remark for remark in found if remark]


def without_leaks(record: Record, metric: str) -> str:
    """The score without the test samples that have a near-duplicate in training, if any has."""
    free = record.metrics["leak_free"]
    if not free["leaked"]:
        return ""
    if free["accuracy"] is None:
        return "every test sample has a near-duplicate in training"
    score = estimate(record.outcomes(~leaked(record)), metric)
    return f"without {count(free['leaked'], 'leaked sample')}, {scored(score)}"


def _selection(own: DatasetResults, record: Record) -> str:
    """Where it is about other samples than the heading counts."""
    size = record.metrics["n"] if record.run["test_dataset"] else len(record.table("samples"))
    return f"on {count(size, 'sample')}" if size != own.extent["samples"] else ""


def _folds(own: DatasetResults, record: Record) -> str:
    """Where others took its protocol with another number of them, and so another test."""
    protocol = record.run["protocol"]
    counts = {other.run["folds"] for other in own.records if other.run["protocol"] == protocol}
    return f"in {record.run['folds']} folds" if counts_folds(protocol) and len(counts) > 1 else ""


def _by_set(record: Record, metric: str) -> str:
    """Each data set's own score, where several were tested."""
    if not record.run["more_datasets"] or record.run["test_dataset"]:
        return ""
    sets = record.table("samples")["dataset"].to_numpy()[record.answers["row"]]
    scores = {name: estimate(record.outcomes(sets == name), metric) for name in sorted(set(sets))}
    return ", ".join(f"{name} {percent(score.value)}" for name, score in scores.items())


def without_doubts(record: Record, metric: str) -> str:
    """The score without the test samples whose labels the audit doubts; empty if it doubts none."""
    doubted = doubted_by_audit(record)
    if not doubted.any() or doubted.all():
        return ""
    labels = count(record.answers["id"][doubted].nunique(), "doubtful label")
    return f"without {labels}, {scored(estimate(record.outcomes(~doubted), metric))}"
