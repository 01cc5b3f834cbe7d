"""Which source files a module depends on, so that an edit reruns exactly what it affects."""

import ast
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from facefold.errors import UserError
from facefold.files import value_digest

_LIBRARY = Path(__file__).parents[1]


@cache
def code_digest(module: str) -> str:
    """A hash of one of facefold's modules and all that it imports, wherever it is installed."""
    # The top package names the whole public API, though it loads none of it.
    return sources_digest(imported(module, _LIBRARY, "facefold.", skip=["facefold"]))


def sources_digest(modules: dict[str, Path]) -> str:
    # Read as text, so that a checkout with CRLF endings has the same hash.
    return value_digest({name: path.read_text("utf-8") for name, path in modules.items()})


def imported(
    start: str, root: Path, prefix: str = "", skip: Collection[str] = ()
) -> dict[str, Path]:
    """`start` and the modules under `root` that it imports, directly or not, even lazily."""
    found: dict[str, Path] = {}
    seen, pending = {"", *skip}, [start]
    while pending:
        module = pending.pop()
        if module in seen or not module.startswith(prefix):
            continue
        seen.add(module)
        pending.append(module.rpartition(".")[0])
        stem = module.replace(".", "/")
        for path in (Path(f"{stem}.py"), Path(stem, "__init__.py")):
            if (root / path).is_file():
                found[module] = root / path
                pending += _imports(_parse(root / path, (root / path).read_bytes()), path)
    return found


@cache
def _parse(path: Path, source: bytes) -> list[ast.Import | ast.ImportFrom]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def _imports(nodes: list[ast.Import | ast.ImportFrom], path: Path) -> Iterator[str]:
    for node in nodes:
        base: list[str] = []
        if isinstance(node, ast.ImportFrom):
            base = [*(path.parts[: -node.level] if node.level else ()), node.module or ""]
        yield from (".".join(filter(None, [*base, alias.name])) for alias in node.names)
