"""From the current records to the report, and to MLflow."""

from collections.abc import Sequence
from pathlib import Path

from facefold.progress import Progress
from facefold.records.record import Record
from facefold.report.writing import render_page
from facefold.settings.params import FacePolicy, load_params
from facefold.settings.paths import is_workspace, workspace_root
from facefold.tracking import Tracker


def face_policy() -> FacePolicy:
    return load_params(Path()).report.faces if is_workspace(Path()) else "auto"


def publish(
    records: Sequence[Record], faces: FacePolicy, progress: Progress, page: str | None = None
) -> None:
    """Add to MLflow what it lacks. `page` is the report under `faces`, if already rendered."""

    def page_for(remote: bool) -> str:
        if remote and faces != "always":  # Faces leave the machine only when the user asks.
            return render_page(records, "never")
        return page or render_page(records, faces)

    tracker = Tracker(workspace_root(), progress)
    tracker.sync(records)
    if records:
        tracker.log_report(records, page_for)
