"""From the current records to the report, and to MLflow."""

from collections.abc import Sequence
from pathlib import Path

from facefold.progress import Progress
from facefold.records.record import Record
from facefold.report.writing import render_page
from facefold.settings.params import Report, load_params
from facefold.settings.paths import is_workspace, workspace_root
from facefold.tracking import Tracker


def report_settings() -> Report:
    return load_params(Path()).report if is_workspace(Path()) else Report()


def prepare(records: Sequence[Record]) -> None:
    """Have MLflow loaded while the page is drawn, if `publish` is sure to need it."""
    Tracker(workspace_root()).prepare_report(records)


def publish(
    records: Sequence[Record], settings: Report, progress: Progress, page: str | None = None
) -> None:
    """Add to MLflow what it lacks. `page` is the report under `settings`, if already rendered."""

    def page_for(remote: bool) -> str:
        if remote and settings.faces != "always":  # Faces leave only when the user asks.
            return render_page(records, "never", settings.metric)
        return page or render_page(records, settings.faces, settings.metric)

    tracker = Tracker(workspace_root(), progress)
    tracker.sync(records)
    if records:
        tracker.log_report(records, page_for)
