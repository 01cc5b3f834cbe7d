"""Which records a workspace or a folder holds."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from facefold.errors import UserError
from facefold.records.record import RUN, Record, record_folders
from facefold.settings.params import load_params
from facefold.settings.paths import EVALUATIONS, RESULTS, is_workspace

Source = str | PathLike[str] | Record | Sequence[str | PathLike[str] | Record] | None


def planned_records(workspace: Path) -> list[Path]:
    """The records of the experiments in `params.yaml`. DVC leaves those of removed ones behind."""
    names = load_params(workspace).every_experiment
    return [folder for name in names for folder in record_folders(workspace / RESULTS / name)]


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


def records_in(source: Source) -> list[Record]:
    """The records that a caller of the Python API means."""
    if source is None:
        source = Path() if is_workspace(Path()) else EVALUATIONS
    items = [source] if isinstance(source, str | PathLike | Record) else list(source)
    folders = [Path(item) for item in items if not isinstance(item, Record)]
    return [*(item for item in items if isinstance(item, Record)), *current_records(folders)]
