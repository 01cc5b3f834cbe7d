"""Which source files a module depends on, so that an edit reruns exactly what it affects."""

import ast
import hashlib
import json
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

from facefold.errors import UserError
from facefold.files import value_digest

_LIBRARY = Path(__file__).parents[1]
_HAVE_DOCSTRINGS = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef


class _Source(NamedTuple):
    digest: str
    imports: list[tuple[int, str]]  # Each dotted name, after its number of leading dots.


@cache
def code_digest(module: str, without: tuple[str, ...] = ()) -> str:
    """A hash of one of facefold's modules and all that it imports, wherever it is installed.

    Modules and packages in `without` are left out, with whatever is reached only through them.
    """
    modules = imported(module, _LIBRARY, "facefold.", without)
    return value_digest({name: source_digest(path) for name, path in modules.items()})


def templates_digest() -> str:
    """A hash of the report's templates, which no import leads to."""
    paths = sorted(_LIBRARY.glob("facefold/report/templates/*"))
    return value_digest([path.read_text("utf-8") for path in paths])


def source_digest(path: Path) -> str:
    """A hash of what a file does: comments, docstrings and layout are not in it."""
    return _read(path).digest


def imports_of(path: Path) -> list[str]:
    """The dotted names that a file imports, other than relatively."""
    return [name for dots, name in _read(path).imports if not dots]


def imported(
    start: str, root: Path, prefix: str = "", without: tuple[str, ...] = ()
) -> dict[str, Path]:
    """`start` and the modules under `root` that it imports, directly or not, even lazily."""
    found: dict[str, Path] = {}
    seen, pending = {""}, [start]
    left_out = tuple(f"{name}." for name in without)
    # The user's files may be edited between calls. Ours are loaded once, and so read once.
    find = _library_files_of if (root, prefix) == (_LIBRARY, "facefold.") else _files_of
    while pending:
        module = pending.pop()
        if module in seen or not module.startswith(prefix) or f"{module}.".startswith(left_out):
            continue
        seen.add(module)
        pending.append(module.rpartition(".")[0])
        for path, imports in find(root, module):
            found[module] = path
            pending += imports
    return found


def _files_of(root: Path, module: str) -> list[tuple[Path, list[str]]]:
    """A module's file if it has one, with the names that it imports."""
    stem = module.replace(".", "/")
    paths = Path(f"{stem}.py"), Path(stem, "__init__.py")
    return [
        (root / path, _absolute(_read(root / path).imports, path))
        for path in paths
        if (root / path).is_file()
    ]


_library_files_of = cache(_files_of)


def _read(path: Path) -> _Source:
    if path.is_relative_to(_LIBRARY / "facefold"):
        return _remembered(path)
    return _parse(path, path.read_bytes())


@cache
def _remembered(path: Path) -> _Source:
    """Kept beside the bytecode, as parsing facefold would cost each command a second."""
    source = path.read_bytes()
    key = hashlib.sha256(source + Path(__file__).read_bytes()).hexdigest()
    kept = Path(cache_from_source(str(path))).with_suffix(".json")
    with suppress(OSError, ValueError, KeyError):
        return _Source(*json.loads(kept.read_bytes())[key])
    parsed = _parse(path, source)
    with suppress(OSError):  # An installation may be read-only.
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps({key: parsed}))
    return parsed


@cache
def _parse(path: Path, source: bytes) -> _Source:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = f"{node.module}." if node.module else ""
            imports += [(node.level, module + alias.name) for alias in node.names]
        elif isinstance(node, _HAVE_DOCSTRINGS) and ast.get_docstring(node, False) is not None:
            del node.body[0]
    return _Source(value_digest(repr(_filled(tree))), imports)


def _filled(node: object) -> object:
    """Without empty fields, of which each version of Python has others: `verify` may run on any."""
    if isinstance(node, list):
        return [_filled(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    fields = {key: _filled(item) for key, item in ast.iter_fields(node) if item not in (None, [])}
    return type(node).__name__, fields


def _absolute(imports: list[tuple[int, str]], path: Path) -> list[str]:
    return [".".join([*path.parts[:-dots], name]) if dots else name for dots, name in imports]
