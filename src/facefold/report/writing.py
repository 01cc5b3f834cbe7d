"""The report as files. The libraries that draw load only when they are needed."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from facefold.files import value_digest, write_text
from facefold.records.record import Record
from facefold.settings.params import FacePolicy, Report
from facefold.sources import code_digest, templates_digest

PAGE = "report.html"


def render_page(records: Sequence[Record], faces: FacePolicy, metric: str = "accuracy") -> str:
    from facefold.report.page import report_page

    return report_page(records, faces, metric)


def write_report(
    records: Sequence[Record], folder: Path, settings: Report, draw: bool = True
) -> None:
    """The page, with the metrics and plot data that DVC shows."""
    from facefold.report.dvc import write_dvc_outputs
    from facefold.report.page import report_page

    page = report_page(records, settings.faces, settings.metric, draw)
    write_text(folder / PAGE, page + _signature())
    write_dvc_outputs(records, folder, settings.metric)


def undrawn(page: str) -> str:
    """As it is written without `draw`. Drawings vary with the machine's fonts; their data stays."""
    return re.sub(r'(="data:image/svg\+xml;charset=utf-8,)[^"]*', r"\1", page)


def report_digest() -> str:
    """A hash of all that decides a report, besides its records."""
    return value_digest([code_digest(__name__), templates_digest(), version("matplotlib")])[:16]


def drawn_by_this_code(page: Path) -> bool:
    return page.is_file() and page.read_text("utf-8").endswith(_signature())


def _signature() -> str:
    return f"\n<!-- {report_digest()} -->\n"
