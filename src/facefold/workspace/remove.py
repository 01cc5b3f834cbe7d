"""Taking an experiment or a data set out of a workspace. Raw data is never deleted."""

import shutil
from pathlib import Path

from facefold import cache
from facefold.errors import UserError, suggest
from facefold.settings.editing import save_params, without_key
from facefold.settings.params import load_params
from facefold.settings.paths import AUDIT, FACES, FEATURES, FITS, RAW, RESULTS
from facefold.workspace.upgrade import check_current


def remove(name: str) -> list[str]:
    """A data set takes its experiments with it. Returns a sentence for each thing removed."""
    params = load_params(Path())
    check_current()
    experiments = params.every_experiment
    if name in experiments and name in params.datasets:
        raise UserError(f"'{name}' is both an experiment and a data set; edit params.yaml.")
    if name not in experiments and name not in params.datasets:
        cure = suggest(name, [*experiments, *params.datasets])
        raise UserError(f"There is no experiment or data set '{name}'; {cure}")
    is_dataset = name in params.datasets
    removed = [name]
    if is_dataset:
        removed = [key for key, entry in experiments.items() if name in (*entry.train, *entry.test)]

    keys = [(section, key) for section in ("experiments", "cross", "exports") for key in removed]
    if is_dataset:
        keys += [("datasets", name), ("generated", name)]
    text = Path("params.yaml").read_text("utf-8")
    for section, key in keys:
        if key in getattr(params, section):
            text = without_key(text, section, key)
    save_params(Path(), text)

    folders = [folder / key for key in removed for folder in (RESULTS, FITS)]
    for key in removed:
        cache.keep(FITS / key, [])  # Back to the cache, in case the experiment returns.
    if is_dataset:
        folders += [folder / name for folder in (FACES, AUDIT, FEATURES)]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    said = [f"Removed the experiment {key}." for key in removed]
    if is_dataset:
        said.append(f"Removed the data set {name}. Its files stay in {(RAW / name).as_posix()}.")
    return said
