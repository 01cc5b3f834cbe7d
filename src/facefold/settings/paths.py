"""Where things lie in a workspace. `dvc.yaml` names the same folders."""

import os
from pathlib import Path

RAW = Path("data/raw")
PLAN = Path("data/plan")
FACES = Path("data/faces")
AUDIT = Path("data/audit")
FEATURES = Path("data/features")
FITS = Path("data/fits")
RESULTS = Path("results")
REPORT = Path("report")
EVALUATIONS = Path("evaluations")  # Records made by `facefold evaluate`, outside DVC.


def workspace_root() -> Path:
    """The real workspace, even while `dvc exp run` works in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT") or Path.cwd())


def portable(path: Path) -> str:
    """Relative if inside the workspace, so that the workspace can move."""
    inside = path.absolute().is_relative_to(Path.cwd())
    return (path.absolute().relative_to(Path.cwd()) if inside else path.absolute()).as_posix()


def is_workspace(folder: Path) -> bool:
    """Any DVC project has a `params.yaml`; only ours has stages that call facefold."""
    stages = folder / "dvc.yaml"
    return stages.is_file() and b"facefold stage" in stages.read_bytes()
