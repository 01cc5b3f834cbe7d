"""The run that holds a report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from facefold.files import value_digest
from facefold.records.run import data_sets
from facefold.tracking import matching
from facefold.tracking.client import Client
from facefold.tracking.runs import FAMILY, LEVEL
from facefold.tracking.store import Store

if TYPE_CHECKING:
    from facefold.records.record import Record

_PAGE = "facefold.page"  # The page's hash, written last.


def report_key(records: Sequence["Record"]) -> str:
    results = {(record.run["key"], matching.predictions_hash(record)) for record in records}
    return value_digest(sorted(results))


def log_report(store: Store, records: Sequence["Record"], html: str) -> None:
    """One run for each set of results, with the latest page."""
    key, digest = report_key(records), value_digest(html)
    family = store.family(key)
    if any(not store.lost_files(run) for run in family.tagged({_PAGE: digest})):
        return
    client = Client(store)
    if family.runs:
        run = family.runs[0]
    else:
        sets = sorted({data["name"] for record in records for data in data_sets(record.run)})
        run = client.create(f"report on {', '.join(sets)}", {FAMILY: key, LEVEL: "report"})
    client.upload(run, {"report.html": html.encode()})
    client.describe(run, f"Open [report.html]({client.artifacts_page(run)}/report.html).")
    client.end(run, seconds=0)
    client.log(run, tags={_PAGE: digest})
