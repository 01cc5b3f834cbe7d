"""The first stage: check the settings, and write down for each later stage the hashes of what DVC
cannot watch by itself: the installed code that the stage runs, weights, and a user's network.

A stage depends on its own plan alone, so an edit reruns only what it affects.
"""

from pathlib import Path
from typing import Any

from facefold.errors import UserError
from facefold.evaluation import resuming
from facefold.evaluation.provenance import recipe_files
from facefold.files import atomic, value_digest, weights_digest, write_json
from facefold.settings.defaults import PACKAGE
from facefold.settings.layouts import check_layout
from facefold.settings.params import Experiment, Params, load_params
from facefold.settings.paths import PLAN, RAW, RESULTS
from facefold.settings.recipe import Recipe, load_recipe
from facefold.sources import code_digest, sources_digest


def recipe_of(experiment: Experiment) -> Recipe:
    if not Path("pipelines", f"{experiment.method}.yaml").is_file():
        load_recipe(experiment.method, {}, Path())  # Names the nearest method, if it is misspelt.
        raise UserError(f"pipelines/{experiment.method}.yaml is missing from this workspace.")
    return load_recipe(experiment.method, experiment.set, Path())


def write_plan() -> None:
    resuming.settle()
    plans = _plans(load_params(Path()))
    with atomic(PLAN) as draft:
        for name, plan in plans.items():
            write_json(draft / f"{name}.json", plan)
    RESULTS.mkdir(exist_ok=True)


def _plans(params: Params) -> dict[str, Any]:
    # Every stage runs through this file, but through only a part of what it imports.
    wiring = sources_digest({"stages": PACKAGE / "workspace" / "stages.py"})

    def code(*modules: str) -> list[str]:
        return [wiring, *(code_digest(f"facefold.{module}") for module in modules)]

    plans: dict[str, Any] = {
        "generate": code("datasets.demo"),
        "audit": code("auditing.findings"),
        "export": code("deploy.export"),
        "report": [*code("report.writing"), _page_assets()],
    }
    for name, preparation in params.datasets.items():
        check_layout(preparation.layout)
        if name not in params.generated and not (RAW / name).exists():
            raise UserError(f"{RAW / name} is missing; run `dvc pull`, or `facefold add` the data.")
        plans[f"faces/{name}"] = [
            *code("datasets.cropping", "datasets.opening"),
            weights_digest(preparation.detector_weights),
            preparation.exclude_digest(),
        ]

    inputs: dict[str, dict[str, Any]] = {name: {} for name in params.features}
    for name, experiment in params.every_experiment.items():
        recipe = recipe_of(experiment)
        variants = [recipe.resolved(clips) for clips in (False, True)]
        for weights in filter(None, (variant.model.weights for variant in variants)):
            if Path(weights).resolve().is_relative_to(RESULTS.resolve()):
                raise UserError(
                    f"{name}: DVC may replace {weights} at any time; copy it elsewhere."
                )
        stages = ["evaluation.experiment", *["datasets.tensors"] * (name in params.cross)]
        plans[f"evaluate/{name}"] = {
            "code": code(*stages),
            "files": [recipe_files(variant) for variant in variants],
        }
        for variant in variants:
            extraction = variant.extraction
            key = value_digest(extraction.model_dump())
            inputs[experiment.features][key] = weights_digest(extraction.weights)
    for name, extractions in inputs.items():
        plans[f"features/{name}"] = [*code("datasets.tensors"), sorted(extractions.items())]
    return plans


def _page_assets() -> str:
    files = sorted(PACKAGE.glob("report/templates/*"))
    return value_digest([path.read_text("utf-8") for path in files])
