"""The command that compares results."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from facefold.cli import options


class Format(StrEnum):
    html = "html"
    markdown = "markdown"
    latex = "latex"
    csv = "csv"


def report(
    folders: Annotated[
        list[Path] | None, Argument(help="Folders of records; by default, this workspace.")
    ] = None,
    kind: Annotated[Format, Option("--format")] = Format.html,
    out: Annotated[
        Path | None, Option(help="By default report.html, or standard output for a table.")
    ] = None,
    faces: options.ShowFaces = None,
) -> None:
    """Compare records, and log to MLflow those that it lacks."""
    from facefold.cli.terminal import showing_progress
    from facefold.outputs import check_output, is_report, signed, write_output
    from facefold.records.finding import current_records
    from facefold.report.tables import comparison
    from facefold.report.writing import PAGE, render_page
    from facefold.workspace import reporting

    records = current_records(folders or [Path()])
    if out is None and kind is Format.html:
        out = Path(PAGE)
    if out:
        check_output(out, lambda path: is_report(path, comparison(records, "csv")))
    policy = faces.value if faces else reporting.face_policy()
    page = render_page(records, policy) if kind is Format.html else None
    with showing_progress() as progress:
        if out:
            write_output(out, page or signed(comparison(records, kind.value), kind.value))
            progress.notice(f"Report: {out}")
        reporting.publish(records, policy, progress, page)
    print(comparison(records, "text" if out else kind.value).rstrip("\n"))
