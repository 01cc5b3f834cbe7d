"""Which source files a module depends on, so that an edit reruns exactly what it affects."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from facefold.errors import UserError
from facefold.files import value_digest

_LIBRARY = Path(__file__).parents[1]
_HAVE_DOCSTRINGS = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef


class _Source(NamedTuple):
    digest: str
    imports: list[ast.Import | ast.ImportFrom]


@cache
def code_digest(module: str, without: tuple[str, ...] = ()) -> str:
    """A hash of one of facefold's modules and all that it imports, wherever it is installed.

    Modules and packages in `without` are left out, with whatever is reached only through them.
    """
    modules = imported(module, _LIBRARY, "facefold.", without)
    return value_digest({name: source_digest(path) for name, path in modules.items()})


def source_digest(path: Path) -> str:
    """A hash of what a file does: comments, docstrings and layout are not in it."""
    return _parse(path, path.read_bytes()).digest


def imports_of(path: Path) -> list[str]:
    """The dotted names that a file imports, other than relatively."""
    nodes = _parse(path, path.read_bytes()).imports
    return list(_names([node for node in nodes if not getattr(node, "level", 0)], path))


def imported(
    start: str, root: Path, prefix: str = "", without: tuple[str, ...] = ()
) -> dict[str, Path]:
    """`start` and the modules under `root` that it imports, directly or not, even lazily."""
    found: dict[str, Path] = {}
    seen, pending = {""}, [start]
    left_out = tuple(f"{name}." for name in without)
    while pending:
        module = pending.pop()
        if module in seen or not module.startswith(prefix) or f"{module}.".startswith(left_out):
            continue
        seen.add(module)
        pending.append(module.rpartition(".")[0])
        stem = module.replace(".", "/")
        for path in (Path(f"{stem}.py"), Path(stem, "__init__.py")):
            if (root / path).is_file():
                found[module] = root / path
                pending += _names(_parse(root / path, (root / path).read_bytes()).imports, path)
    return found


@cache
def _parse(path: Path, source: bytes) -> _Source:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(node)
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


def _names(nodes: list[ast.Import | ast.ImportFrom], path: Path) -> Iterator[str]:
    for node in nodes:
        base: list[str] = []
        if isinstance(node, ast.ImportFrom):
            base = [*(path.parts[: -node.level] if node.level else ()), node.module or ""]
        yield from (".".join(filter(None, [*base, alias.name])) for alias in node.names)
