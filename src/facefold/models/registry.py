"""Which estimator runs a recipe. A new kind of model is a module here, and a line in `KINDS`."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

from facefold.errors import UserError
from facefold.models.estimator import Estimator
from facefold.models.own import load_class
from facefold.settings.recipe import Recipe


def _bases(template: Any) -> tuple[type, ...]:
    return inspect.getmro(template if inspect.isclass(template) else type(template))


def _descends(template: Any, package: str, name: str) -> bool:
    """By the names of its bases, so that asking imports no library."""
    bases = _bases(template)
    return any(base.__name__ == name and package in base.__module__ for base in bases)


def _trains_itself(template: Any) -> bool:
    """A LightningModule that has only `forward` is a network like any other."""
    bases = _bases(template)
    own = {name for base in bases if base.__name__ != "LightningModule" for name in vars(base)}
    has_training = bool(own & {"training_step", "configure_optimizers"})
    return has_training and _descends(template, "lightning", "LightningModule")


def _is_network(template: Any) -> bool:
    builds_one = (
        inspect.isfunction(template) and "classes" in inspect.signature(template).parameters
    )
    return template is None or builds_one or _descends(template, "torch", "Module")


# The first adapter whose test passes. A test takes `model.name`, and the class or object if any.
KINDS: dict[str, Callable[[str, Any], bool]] = {
    "svm:SVM": lambda name, template: name == "svm" and template is None,
    "bundle:BundleEstimator": lambda _, template: _descends(template, "facefold", "Bundle"),
    "lightning:LightningEstimator": lambda _, template: _trains_itself(template),
    "network:NetworkEstimator": lambda _, template: _is_network(template),
    "scikit:ScikitEstimator": lambda _, t: hasattr(t, "fit") or inspect.isfunction(t),
}
# They are imported by name, so a hash of the code that a fit can run must list them.
ADAPTER_MODULES = [f"models.{kind.partition(':')[0]}" for kind in KINDS]


def build_estimator(recipe: Recipe, template: Any = None) -> Estimator:
    """`template` is a model from Python, in place of the one that the recipe names."""
    if template is None and recipe.model.class_:
        template = load_class(recipe.model.class_)
    adapter = next((key for key, fits in KINDS.items() if fits(recipe.model.name, template)), None)
    if adapter is None:
        raise UserError(
            f"{recipe.model.class_} is no nn.Module, LightningModule or scikit-learn classifier."
        )
    module, name = adapter.split(":")
    kind: type[Estimator] = getattr(import_module(f"facefold.models.{module}"), name)
    if kind.takes_vectors and not recipe.input.descriptor:
        recipe = recipe.changed({"input.descriptor": "pixels"})
    if recipe.input.descriptor and not kind.takes_vectors:
        raise UserError(
            "input.descriptor feeds an SVM or a scikit-learn classifier, and a network takes "
            "images; set model.name to svm, or for a head on a timm model use model.frozen."
        )
    if recipe.centre_on and not (kind.takes_vectors or recipe.model.frozen):
        raise UserError(
            "centre_on works on fixed features, and a network learns its own; use a method such "
            "as swift-svm, or model.frozen."
        )
    return kind(recipe, template)
