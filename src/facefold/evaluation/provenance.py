"""Where and with what a result was made."""

import os
import platform
import shutil
import subprocess
from importlib.metadata import version
from typing import Any

_LIBRARIES = ("facefold", "numpy", "scikit-learn", "torch", "pytorch-lightning", "timm", "optuna")
# What a run writes itself. It says nothing of whether the run's inputs were committed.
_OUTPUTS = ("dvc.lock", "report", "results", "evaluations", "bundles", "data/*/.gitignore")


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def environment() -> dict[str, Any]:
    changed = _git("status", "--porcelain", "--", ".", *(f":!{name}" for name in _OUTPUTS))
    return {
        "git_commit": _git("rev-parse", "HEAD"),
        "git_dirty": None if changed is None else bool(changed),
        "dvc_experiment": os.environ.get("DVC_EXP_NAME"),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": {"python": platform.python_version(), **library_versions()},
    }


def _git(*arguments: str) -> str | None:
    if not shutil.which("git"):
        return None
    command = ["git", "--no-optional-locks", *arguments]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    return None if done.returncode else done.stdout.strip()
