"""What a result depends on besides its data, and where and with what it was made."""

import os
import platform
import shutil
import subprocess
from typing import Any

from facefold.evaluation.versions import library_versions
from facefold.files import weights_digest
from facefold.models.own import own_modules
from facefold.settings.recipe import Recipe
from facefold.sources import sources_digest


def recipe_files(recipe: Recipe) -> dict[str, str | None]:
    """Hashes of the files that a recipe names: weights, and the user's own network."""
    own = recipe.model.class_
    return {
        "weights": weights_digest(recipe.model.weights),
        "network": sources_digest(own_modules(own)) if own else None,
    }


def environment() -> dict[str, Any]:
    return {
        "git_commit": _git("rev-parse", "HEAD"),
        "dvc_experiment": os.environ.get("DVC_EXP_NAME"),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": {"python": platform.python_version(), **library_versions()},
    }


def _git(*arguments: str) -> str | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, check=False)
    return None if done.returncode else done.stdout.strip()
