"""Reading YAML into validated settings, with errors that name the file, the key and the cure."""

import copy
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from facefold.errors import UserError, suggest


class Settings(BaseModel):
    """A section of settings that refuses misspelt keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if values is None:  # A heading with nothing under it.
            return {}
        if isinstance(values, Mapping):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in values:
                if key not in known:
                    raise ValueError(f"unknown setting '{key}'; {suggest(str(key), known)}")
        return values

    def flat(self, prefix: str = "") -> dict[str, Any]:
        """Every setting under its dotted key. A free mapping, such as `model.args`, is one."""
        values = self.model_dump()
        flat: dict[str, Any] = {}
        for name, field in type(self).model_fields.items():
            key, value = field.alias or name, getattr(self, name)
            if isinstance(value, Settings) and field.annotation is type(value):
                flat |= value.flat(f"{prefix}{key}.")
            else:
                flat[prefix + key] = values[key]
        return flat

    @classmethod
    def parse(cls, values: Any, origin: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(str(part) for part in first["loc"])
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] == "literal_error":
                choices = re.split(", | or ", first["ctx"]["expected"].replace("'", ""))
                nearest = suggest(str(first["input"]).lower(), choices)
                cause = f"unknown choice {first['input']!r}; {nearest}"
            elif first["type"] == "missing":
                cause = "this setting is missing; add it."
            elif first["type"] != "value_error":
                cause = f"{cause[0].lower()}{cause[1:]}, not {first['input']!r}."
            raise UserError(": ".join(filter(None, (str(origin), where, cause)))) from None


def load_yaml(source: Path | str) -> Any:
    """Parse a file or a string as YAML 1.2, as DVC does, so that `1e-3` is a number."""
    try:
        return YAML(typ="safe", pure=True).load(source)
    except YAMLError as error:
        raise UserError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def plain(value: Any, key: str) -> Any:
    """Settings from Python as a record can hold them: NumPy's values and paths become Python's."""
    if hasattr(value, "dtype") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: plain(item, f"{key}: {name}") for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        items = [plain(item, key) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, int | str | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise UserError(
        f"{key}: no record can hold {value!r}; give numbers, text or lists of them, and name code "
        "as module:Name."
    )


def override(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `values` with `changes`, whose keys may be dotted, nested or both."""
    result = copy.deepcopy(dict(values))
    for path, value in _leaves(changes):
        section = result
        for key in path[:-1]:
            if section.get(key) is None:
                section[key] = {}
            section = section[key]
            if not isinstance(section, dict):
                raise UserError(f"Cannot set {'.'.join(path)}: '{key}' is not a section.")
        section[path[-1]] = value
    return result


def dotted(changes: Mapping[str, Any]) -> dict[str, Any]:
    """The same changes, with no nesting."""
    return {".".join(path): value for path, value in _leaves(changes)}


def nested(changes: Mapping[str, Any]) -> dict[str, Any]:
    """The same changes, as nested as they can be: `model.args.width` keeps one dot, as a mapping
    under `args` would replace the recipe's."""
    result: dict[str, Any] = {}
    for path, value in _leaves(changes):
        if path[:2] in _REPLACED_WHOLE:
            path = [path[0], ".".join(path[1:])]
        section = result
        for key in path[:-1]:
            section = section.setdefault(key, {})
        section[path[-1]] = value
    return result


# Keys below these are themselves names of settings, so their dots do not nest.
_KEYED_BY_SETTING = (["search", "space"], ["search", "proxy"], ["clips"])
# These describe one choice together, so a new mapping replaces the old instead of joining it.
_REPLACED_WHOLE = (
    ["search", "space"],
    ["model", "args"],
    ["training", "epochs"],
    ["training", "loss_args"],
    ["training", "augmentation_args"],
)


def _leaves(changes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[list[str], Any]]:
    for key, value in changes.items():
        path = f"{prefix}{key}".split(".")
        head = next((head for head in _KEYED_BY_SETTING if path[: len(head)] == head), None)
        if head and path != head:
            yield [*head, ".".join(path[len(head) :])], value
        elif isinstance(value, Mapping) and value and path not in _REPLACED_WHOLE:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield path, value
