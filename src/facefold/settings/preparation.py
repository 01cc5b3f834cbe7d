"""How a data set is read and cropped: an entry of `datasets` in `params.yaml`."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, field_validator

from facefold.errors import UserError
from facefold.files import file_digest
from facefold.labels import canonical_label
from facefold.settings.schema import Settings

DETECTOR_KEYS = {"detector", "detector_weights"}
_OF_ONE_SET = {"layout", "pattern", "images", "where", "exclude", "limit"}


class Preparation(Settings):
    """How a data set's files become face crops."""

    layout: str | None = None
    pattern: str | None = None
    images: str | None = None  # The folder in which a table's paths start.
    labels: list[str] | None = None  # Names for the codes 0, 1, ...; or each as CODE=NAME.
    where: dict[str, list[str]] | None = None  # For each column, the values to keep.
    exclude: str | None = None  # A table or list of samples to leave out.
    detector: Literal["viola-jones", "yunet", "dlib", "none"] = "viola-jones"
    detector_weights: str | None = None
    identity_model: str | None = None  # An ONNX face-recognition model, in place of our own.
    align: bool = True
    size: Annotated[int, Field(ge=16, le=1024)] | None = None
    frames: PositiveInt = 8
    limit: Annotated[int, Field(ge=10)] | None = None

    @field_validator("labels", mode="before")
    @classmethod
    def _list_labels(cls, labels: Any) -> list[str] | None:
        if labels is None:
            return None
        return [f"{code}={name}" for code, name in code_names(labels).items()]

    @field_validator("where", mode="before")
    @classmethod
    def _list_values(cls, where: Any) -> Any:
        if not isinstance(where, Mapping):
            return where
        return {str(column): _texts(values) for column, values in where.items()} or None

    @field_validator("images", "exclude", "identity_model", mode="before")
    @classmethod
    def _path_as_text(cls, path: Any) -> Any:
        return Path(path).as_posix() if isinstance(path, PathLike) else path

    @property
    def is_subset(self) -> bool:
        return bool(self.where or self.exclude or self.limit)

    def exclude_digest(self) -> str | None:
        if self.exclude is not None and not Path(self.exclude).is_file():
            raise UserError(f"The list of samples to exclude, {self.exclude}, does not exist.")
        return file_digest(Path(self.exclude)) if self.exclude else None

    def for_another_set(self) -> "Preparation":
        """The same treatment of faces and names for codes, without what describes one set."""
        return Preparation(**self.model_dump(exclude_unset=True, exclude=_OF_ONE_SET))


def without_detector(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in DETECTOR_KEYS}


def code_names(labels: str | Sequence[str] | Mapping[Any, str]) -> dict[str, str]:
    """Each code's label, from `a,b,c` (counted from 0), `3=a,4=b`, a list or a mapping."""
    if isinstance(labels, Mapping):
        items = [f"{code}={name}" for code, name in labels.items()]
    else:
        items = labels.split(",") if isinstance(labels, str) else _texts(labels)
    if not any("=" in item for item in items):
        items = [f"{code}={name}" for code, name in enumerate(items)]
    names: dict[str, str] = {}
    for item in items or [""]:
        if not (match := re.fullmatch(r"\s*(-?\d+)\s*=\s*([^=\s][^=]*)", item)):
            raise UserError(
                "--labels takes names in the order of their codes, such as neutral,happy, or "
                f"each with its code, such as 3=happy,4=neutral; '{item}' is neither."
            )
        code = str(int(match[1]))
        if code in names:
            raise UserError(f"--labels names the code {code} twice; keep one.")
        names[code] = canonical_label(match[2])
    return names


def _texts(values: Any) -> list[str]:
    is_one = isinstance(values, str) or not hasattr(values, "__iter__")
    return [str(value) for value in ([values] if is_one else values)]
