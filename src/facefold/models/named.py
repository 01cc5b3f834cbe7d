"""The code and files that a recipe names, on which its results therefore depend."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from facefold.files import weights_digest
from facefold.models.own import REFERENCE, own_files, package_version
from facefold.settings.paths import portable
from facefold.settings.recipe import Recipe
from facefold.sources import source_digest

_WEIGHTS = ("input.weights", "model.weights")


def named_code(recipe: Recipe) -> dict[str, str]:
    """The hash of each of the user's Python files, by its path."""
    paths = [path for reference in _references(recipe) for path in own_files(reference).values()]
    return {portable(path): source_digest(path) for path in paths}


def named_packages(recipe: Recipe) -> dict[str, str | None]:
    """The version of each installed package."""
    installed = [reference for reference in _references(recipe) if not own_files(reference)]
    packages = [reference.partition(":")[0].partition(".")[0] for reference in installed]
    return {package: package_version(package) for package in packages}


def named_files(recipe: Recipe) -> dict[str, str | None]:
    """The hash of the weights, and of any other file or folder that an argument names."""
    return {name: weights_digest(name) for name in file_names(recipe)}


def file_names(recipe: Recipe) -> list[str]:
    names = []
    for key, value in _settings(recipe):
        if key in _WEIGHTS and value:
            names.append(value)
        elif key.split(".")[1].endswith("args"):
            names += filter(_is_input, _texts(value))
    return list(dict.fromkeys(names))


def current_digest(name: str) -> str | None:
    """What `named_code` or `named_files` would give for this path now."""
    if not Path(name).exists():
        return None
    return source_digest(Path(name)) if name.endswith(".py") else weights_digest(name)


def _is_input(text: str) -> bool:
    """A word such as `data` or `.` may name a folder by chance, so a folder must hold weights."""
    if os.path.isdir(text):  # noqa: PTH112 (it takes any text, however long)
        suffixes = {path.suffix for path in Path(text).iterdir()}
        return text not in (".", "..") and bool(suffixes & {".safetensors", ".bin", ".pt", ".pth"})
    return os.path.isfile(text) and not text.endswith(".py")  # noqa: PTH113


def _references(recipe: Recipe) -> list[str]:
    return [
        value
        for key, value in _settings(recipe)
        if isinstance(value, str) and REFERENCE.fullmatch(value)
        if not key.split(".")[1].endswith(("args", "weights"))
    ]


def _settings(recipe: Recipe) -> Iterator[tuple[str, Any]]:
    """The recipe's own values, and those that its search can choose."""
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
