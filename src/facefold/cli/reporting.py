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
    metric: Annotated[
        str | None,
        Option(help="What is shown, ranked and tested: accuracy (the default), uar or macro_f1."),
    ] = None,
    experiments: Annotated[
        list[str] | None,
        Option("--experiment", metavar="NAME", help="A DVC experiment or commit. Repeatable."),
    ] = None,
    faces: options.ShowFaces = None,
) -> None:
    """Compare records, and log to MLflow those that it lacks."""
    from facefold.analysis.metrics import metric_named
    from facefold.cli.terminal import showing_progress
    from facefold.outputs import check_output, is_report, signed, write_output
    from facefold.records.experiments import experiment_records
    from facefold.records.finding import current_records
    from facefold.report.tables import comparison
    from facefold.report.writing import PAGE, render_page
    from facefold.settings.params import Report
    from facefold.workspace import reporting

    settings = reporting.report_settings()
    metric, policy = metric or settings.metric, faces.value if faces else settings.faces
    metric_named(metric)
    if out is None and kind is Format.html:
        out = Path(PAGE)
    current = current_records(folders or ([] if experiments else [Path()]))
    if not experiments:
        reporting.prepare(current)
    with experiment_records(experiments or []) as stored, showing_progress() as progress:
        records = [*current, *stored]
        if out:
            check_output(out, lambda path: is_report(path, comparison(records, "csv")))
        page = render_page(records, policy, metric) if kind is Format.html else None
        if out:
            write_output(out, page or signed(comparison(records, kind.value, metric), kind.value))
            progress.notice(f"Report: {out}")
        if not experiments:  # Those were logged when they ran.
            reporting.publish(records, Report(faces=policy, metric=metric), progress, page)
        table = comparison(records, "text" if out else kind.value, metric)
    print(table.rstrip("\n"))
