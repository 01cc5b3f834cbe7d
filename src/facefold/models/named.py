"""The code and files that a recipe names, on which its results therefore depend."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from facefold.errors import UserError
from facefold.files import weights_digest
from facefold.models.own import REFERENCE, own_files, package_version
from facefold.settings.paths import portable
from facefold.settings.recipe import Recipe, load_recipe
from facefold.sources import imports_of, source_digest

_WEIGHTS = ("input.weights", "model.weights")
_TEACHER = "training.teacher"
_WEIGHTS_SUFFIXES = {".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".onnx", ".h5"}
_WEIGHTS_SUFFIXES |= {".npy", ".npz", ".joblib", ".pkl"}


def named_code(recipe: Recipe) -> dict[str, str]:
    """The hash of each of the user's Python files, by its path."""
    paths = [path for reference in _references(recipe) for path in own_files(reference).values()]
    return {portable(path): source_digest(path) for path in paths}


def named_packages(recipe: Recipe) -> dict[str, str | None]:
    """The version of each installed package that is named, or that the user's files import."""
    packages = set()
    for reference in _references(recipe):
        files = own_files(reference)
        named = {reference.partition(":")[0]}.union(*map(imports_of, files.values()))
        packages |= _packages(named) - _packages(files)
    packages -= {"facefold", *sys.stdlib_module_names}
    return {package: package_version(package) for package in sorted(packages)}


def _packages(modules: Iterable[str]) -> set[str]:
    return {module.partition(".")[0] for module in modules}


def named_files(recipe: Recipe) -> dict[str, str | None]:
    """The hash of the weights, and of any other file or folder that an argument names."""
    return {name: _digest(name) for name in file_names(recipe)}


def file_names(recipe: Recipe) -> list[str]:
    names = []
    for key, value in _settings(recipe):
        if (key in _WEIGHTS and value) or (key == _TEACHER and _is_recipe(value)):
            names.append(value)
        elif key.split(".")[1].endswith("args"):
            names += filter(_is_input, _texts(value))
    return list(dict.fromkeys(names))


def teacher_recipe(recipe: Recipe) -> Recipe | None:
    """If `training.teacher` names a recipe's file, and not a bundle or a record."""
    if not _is_recipe(recipe.training.teacher):
        return None
    teacher = load_recipe(recipe.training.teacher, {}, Path())
    if _is_recipe(teacher.training.teacher):
        raise UserError(
            f"The teacher {recipe.training.teacher} has a recipe as its own teacher; evaluate it, "
            "and name its record."
        )
    return teacher


def _is_recipe(name: str | None) -> bool:
    return str(name).endswith((".yaml", ".yml"))


def current_digest(name: str) -> str | None:
    """What `named_code` or `named_files` would give for this path now."""
    return _digest(name) if Path(name).exists() else None


def _digest(name: str) -> str | None:
    return source_digest(Path(name)) if name.endswith(".py") else weights_digest(name)


def _is_input(text: str) -> bool:
    """A word such as `data` or `.` may name a folder by chance, so a folder must hold weights."""
    if os.path.isdir(text):  # noqa: PTH112 (it takes any text, however long)
        suffixes = {path.suffix for path in Path(text).iterdir()}
        return text not in (".", "..") and bool(suffixes & _WEIGHTS_SUFFIXES)
    return os.path.isfile(text)  # noqa: PTH113


def _references(recipe: Recipe) -> list[str]:
    return [
        value
        for key, value in _settings(recipe)
        if isinstance(value, str) and REFERENCE.fullmatch(value)
        if not key.split(".")[1].endswith(("args", "weights", "teacher"))
    ]


def _settings(recipe: Recipe) -> Iterator[tuple[str, Any]]:
    """The recipe's own values, and those that its search can choose, and its teacher recipe's."""
    if teacher := teacher_recipe(recipe):
        yield from _settings(teacher)
    for settings in (recipe.flat(), recipe.search.proxy, *recipe.candidates()):
        for key, value in settings.items():
            if key.startswith(("input.", "model.", "training.")):
                yield key, value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
