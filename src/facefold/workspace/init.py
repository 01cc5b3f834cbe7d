"""A new workspace, from the same files as the repository's own."""

import shutil
import subprocess
from pathlib import Path

from facefold.errors import UserError
from facefold.settings.defaults import DEFAULTS
from facefold.settings.editing import editing_params

_FILES = ("dvc.yaml", "params.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore")
_ENTRIES = ("generated", "datasets", "experiments", "cross", "exports")


def init_workspace(folder: Path, demo: bool = True) -> None:
    recipes = [f"pipelines/{path.name}" for path in sorted(DEFAULTS.glob("pipelines/*.yaml"))]
    if not shutil.which("git"):
        raise UserError("DVC keeps its history in git, which is not on the PATH; install it.")
    for name in (*_FILES, *recipes):
        if (folder / name).exists() and name != ".gitignore":
            raise UserError(f"{folder / name} exists already; choose a new or empty folder.")
    for name in (*_FILES, *recipes):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("ab") as file:  # Appends, so as to keep a user's .gitignore.
            file.write(b"\n" * bool(file.tell()) + (DEFAULTS / name).read_bytes())
    if not demo:
        with editing_params(folder) as params:
            for section in _ENTRIES:
                params[section].clear()
                params[section].fa.set_flow_style()
    if not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
