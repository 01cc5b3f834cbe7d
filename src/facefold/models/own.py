"""Finding a user's network, `module:Class`, in the workspace, which is the working directory."""

import ast
import importlib
import sys
from pathlib import Path
from typing import Any

from facefold.errors import UserError, suggest


def source_files(reference: str) -> list[Path]:
    """The module's file and every workspace file that it imports, directly or not."""
    module = reference.split(":")[0]
    if _file(module) is None:
        raise UserError(f"model.class: there is no {module.replace('.', '/')}.py in the workspace.")
    return sorted(_modules(module).values())


def load_class(reference: str) -> Any:
    module, name = reference.split(":")
    source_files(reference)
    for stale in _modules(module):  # A process that outlives an edit must not keep the old code.
        sys.modules.pop(stale, None)
    importlib.invalidate_caches()
    # Cached bytecode is matched by size and whole seconds, which a quick edit can leave the same.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(Path.cwd()))
    try:
        names = vars(importlib.import_module(module))
    finally:
        sys.path.pop(0)
        sys.dont_write_bytecode = wrote_bytecode
    if name not in names:
        classes = [key for key, value in names.items() if isinstance(value, type)]
        raise UserError(f"model.class: {module} defines no '{name}'; {suggest(name, classes)}")
    return names[name]


def _file(module: str) -> Path | None:
    stem = module.replace(".", "/")
    return next((p for p in (Path(f"{stem}.py"), Path(stem, "__init__.py")) if p.is_file()), None)


def _modules(start: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    pending = [start]
    while pending:
        module = pending.pop()
        if not module or module in found:
            continue
        pending.append(module.rpartition(".")[0])
        if (path := _file(module)) is None:
            continue
        found[module] = path
        try:
            tree = ast.parse(path.read_bytes())
        except SyntaxError as error:
            raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                pending += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                package = path.parts[: -node.level] if node.level else ()
                base = [*package, *filter(None, [node.module])]
                pending += [".".join([*base, alias.name]) for alias in node.names]
    return found
