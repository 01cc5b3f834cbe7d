"""Writes docs/api.md from the docstrings, and docs/run-json.md from the typed definition.

python tools/reference.py
"""

import ast
import inspect
import re
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from textwrap import dedent
from typing import Any

import facefold
from facefold.records import run

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by tools/reference.py. Edit the source, then run it again. -->"

# Each public name in the order of use, with the members that are public too.
PUBLIC = {
    "facefold.load": (),
    "facefold.datasets.store.Dataset": ("manifest", "faces", "features", "folds"),
    "facefold.protocols.protocol.Fold": (),
    "facefold.evaluate": (),
    "facefold.records.record.Record": ("metrics", "answers", "table"),
    "facefold.results": (),
    "facefold.figures": (),
    "facefold.audit": (),
    "facefold.auditing.audit.Audit": ("page",),
    "facefold.verify": (),
    "facefold.auditing.verify.Verdict": ("passed",),
    "facefold.export": (),
    "facefold.Predictor": ("__call__", "frames", "stream"),
    "facefold.inference.stream.Expression": (),
    "facefold.inference.predictor.Moment": (),
    "facefold.KGMOSampler": (),
    "facefold.UserError": (),
}
INTERNAL_ARGUMENTS = {"self", "progress"}

API_INTRODUCTION = """# Python API

[Python](python.md) shows how these fit together. Names that start with `facefold.` are imported
from the package, and the other classes are what they return. The examples run after
`import facefold`, on the synthetic set of `facefold draw faces --people 8`.

In shapes, N counts samples, T frames, C channels and D features. S is the side of a face crop."""

RUN_INTRODUCTION = """# run.json

Every [record](records.md) has a `run.json`, which says what ran and what it scored. In Python it is
`record.run`, of the type `facefold.records.run.Run`. [Scores](records.md#scores) lists the keys of
`metrics`, and [the audit](audit.md#the-findings-as-json) those of `audit`. A field that is marked
optional is missing from some older records."""


def api_page() -> str:
    if missing := {f"facefold.{name}" for name in facefold.__all__} - PUBLIC.keys():
        raise ValueError(f"PUBLIC lacks {', '.join(sorted(missing))}.")
    parts = [NOTICE, API_INTRODUCTION]
    for path, members in PUBLIC.items():
        item, name = resolve_name(path), path.rpartition(".")[2]
        is_exported = name in facefold.__all__
        title = f"facefold.{name}" if is_exported else name
        called = item if is_exported else None
        if called and inspect.isclass(item):
            called = vars(item).get("__init__")
        parts += _entry(f"## {title}", title, item, called)
        for member in members:
            found = inspect.getattr_static(item, member)
            called = None if isinstance(found, property | cached_property) else found
            parts += _entry(f"### `{name}.{member}`", member, found, called)
    return "\n\n".join(parts) + "\n"


def _entry(heading: str, name: str, item: Any, called: Any) -> list[str]:
    docstring = inspect.getdoc(item)
    if not docstring:
        raise ValueError(f"{name} has no docstring.")
    parts = [heading]
    if called:
        arguments = _arguments(called)
        _check_described(name, arguments, docstring)
        parts.append(f"```text\n{_signature(name, arguments, called)}\n```")
    return parts + [_paragraph(text) for text in docstring.split("\n\n")]


def _arguments(function: Any) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [each for each in parameters if each.name not in INTERNAL_ARGUMENTS]


def _check_described(name: str, arguments: list[inspect.Parameter], docstring: str) -> None:
    section = docstring.partition("Args:\n")[2].partition("\n\n")[0]
    described = {each for names, _ in _items(section) for each in names}
    if differing := described ^ {argument.name for argument in arguments}:
        raise ValueError(f"{name}: docstring and signature differ in {sorted(differing)}.")


def _signature(name: str, arguments: list[inspect.Parameter], function: Any) -> str:
    """Without the arguments' types, which their descriptions give in words."""
    plain = []
    for argument in arguments:
        is_path = isinstance(argument.default, Path)
        default = argument.default.as_posix() if is_path else argument.default
        plain.append(argument.replace(annotation=argument.empty, default=default))
    (definition,) = ast.parse(dedent(inspect.getsource(function))).body
    returned = ast.unparse(definition.returns).replace("'", "")
    lines = [
        f"{name}{inspect.Signature(plain)}" + ("" if returned == "None" else f" -> {returned}")
    ]
    while len(lines[-1]) > 96:
        head, _, _ = lines[-1][:96].rpartition(", ")
        lines[-1:] = [f"{head},", f"    {lines[-1][len(head) + 2 :]}"]
    return "\n".join(lines)


def _paragraph(text: str) -> str:
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    text = re.sub(r"docs/([\w-]+)\.md", r"[\1.md](\1.md)", text)
    first, _, rest = text.partition("\n")
    if heading := {"Args:": "Argument", "Attributes:": "Attribute"}.get(first):
        rows = [(", ".join(f"`{name}`" for name in names), says) for names, says in _items(rest)]
        return _table((heading, "Meaning"), rows)
    return text


def _items(section: str) -> list[tuple[list[str], str]]:
    """The names and the description of each entry under `Args:` or `Attributes:`."""
    entries = re.split(r"\n(?=\S)", dedent(section)) if section else []
    parts = [" ".join(entry.split()).partition(": ") for entry in entries]
    return [(names.split(", "), description) for names, _, description in parts]


def run_page() -> str:
    sections = {
        "The file": (run.Head, run.Run),
        "DataInfo": (run.DataInfo,),
        "FitInfo": (run.FitInfo,),
    }
    parts = [NOTICE, RUN_INTRODUCTION]
    for title, kinds in sections.items():
        rows = [row for kind in kinds for row in _fields(kind)]
        parts += [f"## {title}", kinds[-1].__doc__, _table(("Field", "Type", "Meaning"), rows)]
    return "\n\n".join(parts) + "\n"


def _fields(kind: type) -> list[tuple[str, str, str]]:
    source = inspect.getsource(kind)
    rows = []
    for node in ast.parse(source).body[0].body:
        if not isinstance(node, ast.AnnAssign):
            continue
        comment = source.splitlines()[node.end_lineno - 1].partition("  # ")[2]
        if not comment:
            raise ValueError(f"{kind.__name__}.{node.target.id} has no comment.")
        rows.append((f"`{node.target.id}`", _json_type(node.annotation), comment))
    return rows


def _json_type(node: ast.expr) -> str:
    match node:
        case ast.BinOp(left=left):
            return f"{_json_type(left)} or null"
        case ast.Subscript(value=ast.Name("NotRequired"), slice=inner):
            return f"{_json_type(inner)}, optional"
        case ast.Subscript(value=ast.Name("Literal"), slice=ast.Tuple(choices)):
            return " or ".join(f"`{choice.value}`" for choice in choices)
        case ast.Subscript(value=ast.Name("list"), slice=inner):
            return f"array of {_json_type(inner)}"
        case ast.Subscript(value=ast.Name("dict")):
            return "object"
    name = ast.unparse(node)
    simple = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
    return simple.get(name, f"[{name}](#{name.lower()})")


def _table(header: tuple[str, ...], rows: list[Any]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


PAGES = {"api.md": api_page, "run-json.md": run_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page(), encoding="utf-8")
