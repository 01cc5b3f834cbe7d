"""Bringing a workspace of an earlier release up to date, while keeping the user's edits."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from facefold.errors import UserError
from facefold.files import write_text
from facefold.models.acting import idle_settings
from facefold.models.registry import build_estimator
from facefold.protocols.registry import counts_folds
from facefold.settings.defaults import DEFAULTS
from facefold.settings.editing import dumps, inline, round_trip, save_params, without_key
from facefold.settings.params import load_params
from facefold.settings.paths import FEATURES
from facefold.settings.recipe import load_recipe
from facefold.settings.schema import dotted, load_yaml, nested

_STAGES = Path("dvc.yaml")
_OLD_COMMENT = "# Each is a stage that computes the input of the experiments that name it.\n"
# For each stage, what stands in place of a dependency.
_DEPENDENCIES: dict[str, dict[str, str | None]] = {
    "features": {"data/faces/${item.dataset}": "data/faces/${key}"},
    "evaluate": {"data/features/${item.features}": "data/features/${item.dataset}/${key}.json"},
    "cross": {
        "data/faces/${item.dataset}": "data/faces",
        "data/audit/${item.dataset}": "data/audit",
        **dict.fromkeys(("data/features/${item.features}", "data/faces/${item.test}")),
        "data/audit/${item.test}": None,
    },
    "export": {},
}


def check_current() -> None:
    if _STAGES.is_file() and _is_old(_STAGES.read_text("utf-8")):
        raise UserError("This workspace is from an earlier facefold; run `facefold upgrade`.")


def upgrade() -> list[str]:
    """Returns a sentence for each change. Nothing is written unless all can be made."""
    load_params(Path())
    old_stages, old_params = _STAGES.read_text("utf-8"), Path("params.yaml").read_text("utf-8")
    changes: list[str] = []
    stages = _stages(old_stages) if _is_old(old_stages) else old_stages
    if _is_old(stages):
        raise UserError(
            "A stage of your own in dvc.yaml uses the `features` of params.yaml, which are gone; "
            "make it depend on data/features/DATASET, and run `facefold upgrade` again."
        )
    params = _without_features(old_params)
    recipes = dict(_recipes_without_idle_settings(changes))
    params = _with_nested_changes(_without_idle_folds(params, changes), changes)

    if stages != old_stages:
        write_text(_STAGES, stages)
        changes.append("dvc.yaml: features follow the data sets, and finished fits are kept.")
    if params != old_params:
        save_params(Path(), params)
        changes.append("params.yaml: it has no `features`, and `set` is nested for `dvc exp run`.")
    for path, text in recipes.items():
        write_text(path, text)
    for name in load_yaml(old_params).get("features") or ():
        shutil.rmtree(FEATURES / name, ignore_errors=True)  # No stage writes them any more.
    ignored = Path(".gitignore")
    if ignored.is_file() and "/data/fits/" not in (text := ignored.read_text("utf-8")):
        write_text(ignored, f"{text.rstrip()}\n\n/data/fits/\n")
    return changes


def _is_old(stages: str) -> bool:
    return any(old in stages for old in ("${features}", "${item.features}"))


def _stages(text: str) -> str:
    document = round_trip().load(text)
    current = load_yaml(DEFAULTS / "dvc.yaml")["stages"]
    for name in document["stages"].keys() & _DEPENDENCIES.keys():
        stage, wanted = document["stages"][name], current[name]["do"]["outs"][-1]
        stage["foreach"] = current[name]["foreach"]
        deps, outs = stage["do"]["deps"], stage["do"]["outs"]
        for old, new in _DEPENDENCIES[name].items():
            if old in deps and new:
                deps[deps.index(old)] = new
            elif old in deps:
                deps.remove(old)
        # At the front, as the comments after a list belong to its last item.
        (path,) = wanted
        if path in outs:
            outs[outs.index(path)] = wanted
        else:
            outs.insert(0, wanted)
    return dumps(document).replace(
        "under the strictest protocol", "of each data set's leading result"
    )


def _without_features(text: str) -> str:
    params = load_yaml(text)
    for section in ("experiments", "cross"):
        for name in params.get(section) or ():
            if "features" in load_yaml(text)[section][name]:
                text = without_key(text, section, name, "features")
    if "features" in params:
        text = without_key(text, "features").replace(f"{_OLD_COMMENT}\n", "")
    return text


def _without_idle_folds(text: str, notes: list[str]) -> str:
    params = load_params(Path())
    for name, entry in params.every_experiment.items():
        if entry.folds != 5 and not any(map(counts_folds, entry.protocols)):
            text = without_key(text, params.section_of(name), name, "folds")
            notes.append(f"{name}: folds never had an effect, and is taken out.")
    return text


def _with_nested_changes(text: str, notes: list[str]) -> str:
    """Each `set` with its keys nested, and without those that never had an effect."""
    document, changed = round_trip().load(text), False
    for section in ("experiments", "cross"):
        for name, entry in (document.get(section) or {}).items():
            given = dotted(load_yaml(text)[section][name].get("set") or {})
            idle = [key for key in _idle(entry["method"], given) if key in given]
            notes += [f"{name}: {key} never had an effect, and is taken out." for key in idle]
            # A block may hold the user's comments, so it stays unless it must change.
            kept = nested({key: value for key, value in given.items() if key not in idle})
            if idle or (given and _is_inline(entry) and kept != entry["set"]):
                entry["set"], changed = inline(kept), True
    return dumps(document) if changed else text


def _recipes_without_idle_settings(notes: list[str]) -> Iterator[tuple[Path, str]]:
    for method in {entry.method for entry in load_params(Path()).every_experiment.values()}:
        path = Path("pipelines", f"{method}.yaml")
        if not path.is_file() or not (idle := _idle(method, {})):
            continue
        text = path.read_text("utf-8")
        for key in idle:
            text = without_key(text, *_path_of(load_yaml(text), key))
            notes.append(f"{path}: {key} never had an effect, and is taken out.")
        yield path, text


def _path_of(mapping: dict[str, Any], key: str) -> list[str]:
    """A file may spell a setting dotted, nested or both."""
    name = next(name for name in mapping if f"{key}.".startswith(f"{name}."))
    return [name] if name == key else [name, *_path_of(mapping[name], key[len(name) + 1 :])]


def _idle(method: str, changes: dict[str, Any]) -> list[str]:
    """Idle on stills and on clips alike. What a user's own class ignores is for them to judge."""
    recipe = load_recipe(method, changes, Path())
    if recipe.model.class_:
        return []
    stills, clips = (
        idle_settings(build_estimator(recipe.resolved(kind)), changes, kind)
        for kind in (False, True)
    )
    return [key for key in stills if key in clips]


def _is_inline(entry: Any) -> bool:
    return bool(entry["set"].fa.flow_style())
