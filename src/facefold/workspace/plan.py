"""The first stage: check the settings, and write down for each later stage the hashes of what DVC
cannot watch by itself: the installed code that the stage runs, weights, and the user's own code.

A stage depends on its own plan alone, so an edit reruns only what it affects. A stage that reruns
still trains only the fits whose keys are new.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from facefold.errors import UserError
from facefold.files import atomic, value_digest, weights_digest, write_json
from facefold.models.acting import refuse_idle_settings
from facefold.models.named import file_names, named_code, named_files
from facefold.models.registry import ADAPTER_MODULES, build_estimator
from facefold.protocols.registry import check_protocols
from facefold.settings.defaults import PACKAGE
from facefold.settings.layouts import check_layout
from facefold.settings.params import Entry, Params, load_params, variants
from facefold.settings.paths import PLAN, RAW, RESULTS
from facefold.settings.recipe import Recipe, load_recipe
from facefold.settings.schema import dotted
from facefold.sources import code_digest, source_digest, templates_digest
from facefold.workspace.overrides import refuse_overruled_changes
from facefold.workspace.upgrade import check_current

# These change no result, or reach a stage through its params.
_INERT = ("facefold.tracking", "facefold.progress", "facefold.errors")


def recipes_of(entry: Entry) -> Iterator[tuple[Recipe, dict[str, Any]]]:
    """Each variant's recipe, with what was set in it."""
    if not Path("pipelines", f"{entry.method}.yaml").is_file():
        load_recipe(entry.method, {}, Path())  # Names the nearest method, if it is misspelt.
        raise UserError(f"pipelines/{entry.method}.yaml is missing from this workspace.")
    for variant in variants(entry.grid, entry.set):
        changes = {**dotted(entry.set), **variant}
        yield load_recipe(entry.method, changes, Path()), changes


def write_plan() -> None:
    check_current()
    params = load_params(Path())
    if params.report.metric != "accuracy":  # A misspelt one is refused before any training.
        from facefold.analysis.metrics import metric_named

        metric_named(params.report.metric)
    plans = _data_plans(params) | _experiment_plans(params)
    refuse_overruled_changes(params)
    with atomic(PLAN) as draft:
        for name, plan in plans.items():
            write_json(draft / f"{name}.json", plan)
    RESULTS.mkdir(exist_ok=True)


def _code(*modules: str) -> list[str]:
    # Every stage runs through this file, but through only a part of what it imports.
    wiring = source_digest(PACKAGE / "workspace" / "stages.py")
    return [wiring, *(code_digest(f"facefold.{module}", _INERT) for module in modules)]


def _data_plans(params: Params) -> dict[str, Any]:
    plans: dict[str, Any] = {
        "generate": _code("datasets.demo"),
        "audit": _code("auditing.findings"),
    }
    for name, preparation in params.datasets.items():
        check_layout(preparation.layout)
        if name not in params.generated and not (RAW / name).exists():
            raise UserError(f"{RAW / name} is missing; run `dvc pull`, or `facefold add` the data.")
        plans[f"faces/{name}"] = [
            *_code("datasets.cropping", "datasets.opening"),
            weights_digest(preparation.detector_weights),
            weights_digest(preparation.identity_model),
            preparation.exclude_digest(),
        ]
    return plans


def _experiment_plans(params: Params) -> dict[str, Any]:
    plans: dict[str, Any] = {
        "export": _code("deploy.export"),
        "report": [*_code("report.writing"), templates_digest()],
    }
    inputs: dict[str, dict[str, Any]] = {name: {} for name in params.datasets}
    for name, entry in params.every_experiment.items():
        try:
            check_protocols(entry.protocols, entry.folds)
            recipes = _checked_recipes(entry, params)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        plans[f"evaluate/{name}"] = {
            "code": _code("workspace.experiments", *ADAPTER_MODULES),
            "files": [
                named_code(recipe) | named_files(recipe) | _teacher_files(recipe)
                for recipe in recipes
            ],
        }
        for recipe in recipes if name in params.experiments else ():
            key = value_digest([recipe.extraction.model_dump(), recipe.model.class_])
            inputs[entry.train[0]][f"{name} {key}"] = weights_digest(recipe.extraction.weights)
    for name, extractions in inputs.items():
        plans[f"features/{name}"] = [*_code("datasets.tensors"), sorted(extractions.items())]
    return plans


def _checked_recipes(entry: Entry, params: Params) -> list[Recipe]:
    """Each variant, as on stills and as on clips: which the data holds is not yet known."""
    recipes = []
    for recipe, changes in recipes_of(entry):
        recipes += [recipe.resolved(clips=False), recipe.resolved(clips=True)]
        if not recipe.model.class_:  # Loading a user's class takes seconds, so its stage does it.
            refuse_idle_settings(build_estimator(recipes[-1]), changes, clips=True)
    for name in (name for recipe in recipes for name in file_names(recipe)):
        if Path(name).resolve().is_relative_to(RESULTS.resolve()):
            raise UserError(f"DVC may replace {name} at any time; copy it elsewhere.")
    exported = [Path("bundles", name) for name in params.exports]
    for name in filter(None, (recipe.training.teacher for recipe in recipes)):
        if any(Path(name).resolve().is_relative_to(out.resolve()) for out in (RESULTS, *exported)):
            raise UserError(
                f"DVC may replace {name} at any time; copy it elsewhere, or name the teacher's "
                "recipe, as in pipelines/best.yaml."
            )
    return recipes


def _teacher_files(recipe: Recipe) -> dict[str, str | None]:
    if not recipe.training.teacher:
        return {}
    from facefold.evaluation.teachers import teacher_files  # It loads pandas.

    return teacher_files(recipe)
