"""`dvc exp run -S` must not change a recipe's setting that every experiment then overrules."""

import os
import subprocess
from pathlib import Path

from facefold.errors import UserError
from facefold.settings.params import Params
from facefold.settings.schema import dotted, load_yaml


def refuse_overruled_changes(params: Params) -> None:
    baseline = os.environ.get("DVC_EXP_BASELINE_REV")
    methods = {entry.method for entry in params.every_experiment.values()} if baseline else set()
    for method in sorted(methods):
        path = Path("pipelines", f"{method}.yaml")
        command = ["git", "show", f"{baseline}:./{path.as_posix()}"]
        committed = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        if committed.returncode:  # The recipe is new.
            continue
        before, now = (dotted(load_yaml(source) or {}) for source in (committed.stdout, path))
        users = {name: e for name, e in params.every_experiment.items() if e.method == method}
        for key in (key for key, value in now.items() if before.get(key) != value):
            if all(key in dotted(entry.set) | dotted(entry.grid) for entry in users.values()):
                name = min(users)
                cure = f"use -S {params.section_of(name)}.{name}.set.{key}={now[key]}"
                if key in dotted(users[name].grid):
                    cure = f"change the grid of {name}"
                raise UserError(
                    f"{key} in {path} has no effect, as params.yaml sets it; restore the file, "
                    f"and {cure}."
                )
