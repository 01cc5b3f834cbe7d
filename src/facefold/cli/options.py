"""Options that several commands share."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from facefold.errors import UserError
from facefold.settings.paths import portable


class Faces(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


class Command(TyperCommand):
    """Refuses a second value for an option that takes one. Click would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            takes_one = isinstance(parameter, TyperOption) and not parameter.is_flag
            if count > 1 and takes_one and not parameter.multiple:
                raise UserError(f"{parameter.opts[0]} takes one value, and has {count}; keep one.")
        return super().parse_args(ctx, args)


_READING = "Reading the data"
_PLAIN_OPTIONS = ("pattern", "layout", "labels", "detector", "detector_weights", "limit")
_PATH_OPTIONS = ("images", "exclude", "identity_model")

Data = Annotated[Path, Argument(help="A data set: a folder, an archive or a table.")]
Cropped = Annotated[
    bool, Option("--cropped", help="The images are face crops already.", rich_help_panel=_READING)
]
Pattern = Annotated[
    str | None,
    Option(help="Read labels from paths: '{subject}/{label}/*'.", rich_help_panel=_READING),
]
Layout = Annotated[
    str | None, Option(help="Name the layout, such as ferplus.", rich_help_panel=_READING)
]
Detector = Annotated[
    str | None,
    Option(
        help="yunet, viola-jones, dlib or none; by default YuNet, if it can be had.",
        rich_help_panel=_READING,
    ),
]
DetectorWeights = Annotated[
    str | None, Option(help="The file of YuNet's or dlib's model.", rich_help_panel=_READING)
]
IdentityModel = Annotated[
    Path | None,
    Option(
        metavar="ONNX",
        help="A face-recognition model to tell people apart, in place of the shipped one.",
        rich_help_panel=_READING,
    ),
]
Images = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where the paths of a table start.", rich_help_panel=_READING),
]
Labels = Annotated[
    str | None,
    Option(
        metavar="NAMES",
        help="Names for numeric codes: neutral,happy (from 0) or 3=happy,4=neutral.",
        rich_help_panel=_READING,
    ),
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN=VALUE",
        help="Keep only such samples. Repeatable; one column twice means either value.",
        rich_help_panel=_READING,
    ),
]
Exclude = Annotated[
    Path | None,
    Option(metavar="FILE", help="Leave out these ids or paths.", rich_help_panel=_READING),
]
Limit = Annotated[int | None, Option(help="Use only a random N samples.", rich_help_panel=_READING)]
OtherPreparation = Annotated[
    list[str] | None,
    Option(
        "--preparation",
        metavar="KEY=VALUE",
        help="Any key of a data set in params.yaml: size=64.",
        rich_help_panel=_READING,
    ),
]
Protocols = Annotated[
    list[str] | None,
    Option(
        "--protocol",
        help="Such as holdout, kfold, subject-kfold, loso, cluster-kfold, given or "
        "learning-curve. Repeatable; by default, those that suit the data.",
    ),
]
Device = Annotated[
    str | None,
    Option(help="auto, cpu, mps, cuda or cuda:0,1; by default $FACEFOLD_DEVICE, or auto."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
ShowFaces = Annotated[
    Faces | None,
    Option(
        help="Faces on the page. auto leaves out restricted sets; always also sends faces to a "
        "remote MLflow server."
    ),
]


def given(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def preparation(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The reading options among a command's arguments, as the keys of a data set in params.yaml."""
    values: dict[str, list[str]] = {}
    for text in arguments.get("where") or ():
        column, equals, value = text.partition("=")
        if not equals or not column.strip():
            raise UserError(f"--where takes COLUMN=VALUE, such as split=train, not '{text}'.")
        values.setdefault(column.strip().lower(), []).append(value.strip())
    plain = {name: arguments.get(name) for name in _PLAIN_OPTIONS}
    paths = {name: portable(arguments[name]) for name in _PATH_OPTIONS if arguments.get(name)}
    return given(where=values or None, **plain, **paths)


def assignments(texts: list[str] | None, option: str = "--set") -> dict[str, Any]:
    """`KEY=VALUE` texts, with each value read as YAML."""
    from facefold.settings.schema import load_yaml

    changes = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise UserError(f"{option} takes KEY=VALUE, not '{text}'.")
        if key.strip() in changes:
            raise UserError(f"{option} gives {key.strip()} twice; keep one, or use --grid.")
        changes[key.strip()] = load_yaml(value)
    return changes
