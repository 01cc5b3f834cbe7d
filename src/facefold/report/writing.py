"""The report as files. The libraries that draw load only when they are needed."""

from collections.abc import Sequence
from pathlib import Path

from facefold.files import write_text
from facefold.records.record import Record
from facefold.settings.params import FacePolicy

PAGE = "report.html"


def render_page(records: Sequence[Record], faces: FacePolicy) -> str:
    from facefold.report.page import report_page

    return report_page(records, faces)


def write_report(records: Sequence[Record], folder: Path, faces: FacePolicy) -> None:
    """The page, with the metrics and plot data that DVC shows."""
    from facefold.report.dvc import write_dvc_outputs

    write_text(folder / PAGE, render_page(records, faces))
    write_dvc_outputs(records, folder)
