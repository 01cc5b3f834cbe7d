"""From the current records to the report, and to MLflow."""

from collections.abc import Sequence
from pathlib import Path

from facefold.errors import UserError
from facefold.evaluation.record import RUN, Record, record_folders
from facefold.files import write_text
from facefold.progress import Progress
from facefold.settings.params import FacePolicy, load_params
from facefold.tracking import Tracker
from facefold.workflow.workspace import EVALUATIONS, RESULTS, is_workspace, workspace_root

PAGE = "report.html"


def planned_records(workspace: Path) -> list[Path]:
    """The records that `params.yaml` asks for. DVC leaves those of removed experiments behind."""
    return [
        workspace / RESULTS / name / protocol
        for name, experiment in load_params(workspace).every_experiment.items()
        for protocol in experiment.protocols
    ]


def current_records(folders: Sequence[Path] = (Path(),), required: bool = True) -> list[Record]:
    """The records in `folders`. In a workspace, those are its experiments' and `evaluations/`."""
    found: dict[Path, Path] = {}
    for folder in folders:
        if is_workspace(folder):
            own = [path for path in planned_records(folder) if (path / RUN).is_file()]
            own += record_folders(folder / EVALUATIONS)
        else:
            own = record_folders(folder)
        if required and not own:
            raise UserError(
                f"{folder.absolute()} holds no records; run `dvc repro` or `facefold evaluate`."
            )
        found |= {path.resolve(): path for path in own}
    return [Record(path) for path in found.values()]


def face_policy() -> FacePolicy:
    return load_params(Path()).report.faces if is_workspace(Path()) else "auto"


def render_page(records: Sequence[Record], faces: FacePolicy) -> str:
    from facefold.report.page import report_page

    return report_page(records, faces)


def write_report(records: Sequence[Record], folder: Path, faces: FacePolicy) -> None:
    """The page, with the metrics and plot data that DVC shows."""
    from facefold.report.dvc import write_dvc_outputs

    write_text(folder / PAGE, render_page(records, faces))
    write_dvc_outputs(records, folder)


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
