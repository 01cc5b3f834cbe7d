"""The rows of the page's tables, and the files that it carries inside its links."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO
from typing import Any, cast

import pandas as pd

from facefold.analysis.comparison import Ranking, grouped
from facefold.analysis.grouping import DatasetResults
from facefold.analysis.matrix import Matrix
from facefold.analysis.metrics import METRICS
from facefold.records.record import NO_ANSWER, Record
from facefold.report.notes import gap_remarks
from facefold.report.text import Findings
from facefold.spreadsheets import inert

Rows = list[dict[str, Any]]


def file_uri(text: str, kind: str) -> str:
    # Just what a URL would misread or HTML would lengthen: `quote` takes ten times as long.
    for character in "%#?\t\r\n\"'<>&":
        text = text.replace(character, f"%{ord(character):02X}")
    return f"data:{kind};charset=utf-8,{text}"


def csv_uri(rows: Sequence[Mapping[str, Any]] | pd.DataFrame) -> str:
    if isinstance(rows, pd.DataFrame):
        rows = cast(Rows, rows.to_dict("records"))
    file = StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(inert, rows[0] if rows else ()))
    writer.writerows([inert(_rounded(cell)) for cell in row.values()] for row in rows)
    return file_uri(file.getvalue(), "text/csv")


def keyed(table: Mapping[str, Mapping[str, Any]], heading: str) -> Rows:
    return [{heading: name, **row} for name, row in table.items()]


def pairs(facts: Iterable[tuple[str, Any]]) -> Rows:
    return [{"name": name, "value": value} for name, value in facts if value is not None]


def every_metric(own: DatasetResults, record: Record) -> Rows:
    scores = {metric.title: own.score(record, name) for name, metric in METRICS.items()}
    return [
        {"metric": title, "score": score.value, "low": score.low, "high": score.high}
        for title, score in scores.items()
    ]


def by_seed(own: DatasetResults, record: Record) -> Rows:
    scores = {metric.title: own.score(record, name).seeds for name, metric in METRICS.items()}
    seeds = record.answers["seed"].unique().astype(str)
    return pd.DataFrame({"seed": seeds, **scores}).to_dict("records")


def chosen(record: Record) -> Rows:
    return [{"fold": f["fold"], "seed": f["seed"], **f["chosen"]} for f in record.run["fits"]]


def matrix(shown: Matrix) -> Rows:
    return [
        {"trained on": train}
        | {test: cell and cell.score.value for test, cell in zip(shown.names, row, strict=True)}
        for train, row in zip(shown.names, shown.cells, strict=True)
    ]


def gaps(own: DatasetResults) -> Rows:
    return [
        {
            "method": own.name(gap.new),
            "metric": own.metric,
            "known_protocol": gap.known.run["protocol"],
            "new_protocol": gap.new.run["protocol"],
            "known": gap.difference.first,
            "new": gap.difference.second,
            "gap": gap.difference.mean,
            "low": gap.difference.low,
            "high": gap.difference.high,
            "n": gap.difference.n,
            "remarks": " ".join(gap_remarks(gap)),
        }
        for gap in own.gaps
    ]


def paired_tests(own: DatasetResults, ranking: Ranking) -> Rows:
    return [
        {
            "higher": own.name(test.better),
            "lower": own.name(test.worse),
            "metric": own.metric,
            "difference": test.difference.mean,
            "low": test.difference.low,
            "high": test.difference.high,
            "p": test.difference.p,
            "p_holm": test.p,
            "n": test.difference.n,
        }
        for test in ranking.tests
    ]


def mistakes(record: Record) -> Rows:
    """Each wrong answer once, with the number of seeds that gave it, the most agreed first."""
    wrong = record.answers[~record.answers["correct"]].drop_duplicates(["seed", "id", "predicted"])
    if wrong.empty:
        return []
    table = record.table("samples").iloc[wrong["row"]].filter(["subject", "id", "source", "label"])
    table = table.assign(predicted=wrong["predicted"].replace(NO_ANSWER, "no answer").array)
    seeds = table.groupby(list(table), dropna=False).size().rename("seeds")
    return seeds.sort_values(ascending=False, kind="stable").reset_index().to_dict("records")


def by_subject(rows: Rows) -> dict[str, Rows]:
    return {own[0].get("subject", ""): own for own in grouped(rows, lambda row: row.get("subject"))}


def leaks(findings: Findings) -> Rows:
    return [
        {
            "split": "this set" if findings.get("against") else split,
            "exact": own["exact"],
            "exact or near": own["near"],
            "of": own["n"],
            "share": own["near"] / own["n"],
        }
        for split, own in findings["leaks"].items()
        if own
    ]


def balance(findings: Findings) -> Rows:
    return [
        {"class": label, "share": size / findings["samples"], "all": size}
        | {split: sizes.get(label, 0) for split, sizes in findings["splits"].items()}
        for label, size in findings["classes"].items()
    ]


def shortcuts(found: Sequence[Findings]) -> Rows:
    return [
        {
            "cue": each["cue"],
            "tells": ", ".join(each["classes"]),
            "AUC": f"{each['auc']:.2f}",
            "best with shuffled labels": f"{each['shuffled_auc']:.2f}",
        }
        for each in found
    ]


def suspects(shown: Sequence[Findings]) -> Rows:
    return [
        {"id": pair["first"]["id"], "other": pair["second"]["id"], "score": pair["similarity"]}
        for pair in shown
    ]


def _rounded(cell: Any) -> Any:
    """Last digits differ between machines, and `verify` compares the page."""
    if not isinstance(cell, float):
        return cell
    return None if math.isnan(cell) else float(f"{cell:.8g}")
