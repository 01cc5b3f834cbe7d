"""Finding a user's network, `module:Class`, in the workspace, which is the working directory."""

import importlib
import sys
from pathlib import Path
from typing import Any

from facefold.errors import UserError, suggest
from facefold.sources import imported


def own_modules(reference: str) -> dict[str, Path]:
    """The class's module, and every module of the workspace that it imports."""
    module = reference.split(":")[0]
    modules = imported(module, Path())
    if module not in modules:
        raise UserError(f"model.class: there is no {module.replace('.', '/')}.py in the workspace.")
    return modules


def load_class(reference: str) -> Any:
    module, name = reference.split(":")
    for stale in own_modules(reference):  # A process that outlives an edit must not keep old code.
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
