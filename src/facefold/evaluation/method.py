"""A method, ready to run on stills or on clips: its estimator, and all that its fits depend on."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from facefold.errors import UserError
from facefold.evaluation.teachers import teacher_files
from facefold.features.extract import check_descriptor
from facefold.models.acting import acting_settings, refuse_idle_settings
from facefold.models.estimator import Estimator
from facefold.models.fingerprint import fingerprint
from facefold.models.named import named_code, named_files, named_packages
from facefold.models.own import REFERENCE
from facefold.models.registry import build_estimator
from facefold.settings.recipe import Recipe, load_recipe
from facefold.settings.samplers import is_kgmo
from facefold.settings.schema import dotted
from facefold.sources import code_digest

# Settings and features enter a fit's key by their values, and the rest changes no result.
_NOT_IN_A_FIT = ("settings", "features", "search.sampler", "errors", "files", "progress")


@dataclass(frozen=True)
class Method:
    name: str
    estimator: Estimator
    clips: bool
    source: str | None  # What `--method` takes for it. None for an object from Python.
    changes: Mapping[str, Any]  # What was set on top of that.

    @property
    def recipe(self) -> Recipe:
        return self.estimator.recipe

    @cached_property
    def settings(self) -> dict[str, Any]:
        return acting_settings(self.estimator, self.clips)

    @cached_property
    def code(self) -> dict[str, Any]:
        """Hashes of the code that fits it, and of the user's files that its recipe names."""
        modules = ["facefold.evaluation.fit", type(self.estimator).__module__]
        without = tuple(f"facefold.{name}" for name in _NOT_IN_A_FIT)
        digests = [code_digest(module, without) for module in modules]
        code: dict[str, Any] = {"facefold": "".join(digest[:16] for digest in digests)}
        if is_kgmo(self.recipe.search.sampler):
            code["sampler"] = code_digest("facefold.search.sampler")
        if self.estimator.labels:
            code["bundle"] = self.estimator.template.digest
        elif self.source is None:
            code["object"] = fingerprint(self.estimator.template)
        recipe = self._named
        return code | {"files": named_code(recipe) | named_files(recipe) | teacher_files(recipe)}

    @cached_property
    def libraries(self) -> dict[str, str | None]:
        names = self.estimator.libraries
        return {name: version(name) for name in names} | named_packages(self._named)

    @property
    def _named(self) -> Recipe:
        """For an object from Python, `model.class` only shows what it is."""
        if self.source is not None:
            return self.recipe
        model = self.recipe.model.model_copy(update={"class_": None})
        return self.recipe.model_copy(update={"model": model})


def load_method(method: Any, changes: Mapping[str, Any], clips: bool) -> Method:
    """`method` is a recipe's name or file, `module:Name`, or a model or its class."""
    template, source, named = None, None, {}
    if isinstance(method, str | PathLike):
        source = file = str(method)
        name = Path(source).stem if source.endswith((".yaml", ".yml")) else source
        if REFERENCE.fullmatch(source):
            file, name, named = "", source.partition(":")[2], {"model.class": source}
    else:
        if "model.class" in dotted(changes):
            raise UserError("Give a model or model.class, not both.")
        template, file, name = method, "", _object_name(method)
        kind = method if inspect.isclass(method) or inspect.isfunction(method) else type(method)
        named = {"model.class": f"{kind.__module__}:{re.sub(r'[<>]', '', kind.__name__)}"}
    recipe = load_recipe(file, {**changes, **named}, Path()).resolved(clips)
    estimator = build_estimator(recipe, template)
    changed = [key.removeprefix("clips.") for key in dotted(changes)]
    if not clips:  # What is set under `clips` waits for them.
        changed = [key for key in dotted(changes) if not key.startswith("clips.")]
    refuse_idle_settings(estimator, changed, clips)
    check_descriptor(recipe.input.descriptor)
    estimator.check()
    teacher_files(recipe)  # Refuses now a teacher that is not there.
    return Method(name, estimator, clips, source, dict(changes))


def check_exists(method: Any) -> None:
    """A misspelt recipe is named before any data is read."""
    if isinstance(method, str | PathLike) and not REFERENCE.fullmatch(str(method)):
        load_recipe(str(method), {}, Path())


def labelled(name: str, changes: Mapping[str, Any]) -> str:
    """`convnet (epochs=5)`"""
    shown = ", ".join(f"{key.rpartition('.')[2]}={value}" for key, value in changes.items())
    return f"{name} ({shown})" if shown else name


def _object_name(model: Any) -> str:
    if steps := getattr(model, "steps", None):
        return "+".join(type(step).__name__ for _, step in steps)
    return getattr(model, "__name__", type(model).__name__)
