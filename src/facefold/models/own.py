"""What a recipe names as `module:Name`: in the workspace, which is the working directory, or in an
installed package."""

import importlib
import importlib.util
import re
import sys
import sysconfig
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from types import ModuleType
from typing import Any

from facefold.errors import UserError, suggest
from facefold.sources import imported, source_digest

REFERENCE = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))

# By module: the hashes of the files that it was loaded from, and its names.
_loaded: dict[str, tuple[dict[str, str], dict[str, Any]]] = {}
_workspaces: dict[str, Path] = {}  # By module: the working directory that it was found in.
_distributions = cache(packages_distributions)


def own_files(reference: str) -> dict[str, Path]:
    """By module, the user's files that `reference` runs. An installed library has none."""
    module = reference.partition(":")[0]
    if module == "__main__":
        raise UserError(f"{reference}: the running script cannot be imported; move it to a module.")
    _forget_other_workspaces()
    if module in (found := imported(module, Path())):
        return found
    package = module.partition(".")[0]
    spec = importlib.util.find_spec(package) if package else None
    if spec is None:
        raise UserError(
            f"{reference}: there is no {module.replace('.', '/')}.py in the workspace, and no "
            f"installed package '{package}'."
        )
    # An editable install changes without a new version.
    places = [
        Path(place).parent for place in spec.submodule_search_locations or [spec.origin or ""]
    ]
    roots = [place for place in places if not is_installed(place)]
    return imported(module, roots[0]) if roots else {}


def is_own(module: ModuleType) -> bool:
    """Whether it is the user's: neither facefold's nor an installed library's."""
    name, file = module.__name__, vars(module).get("__file__")
    if name == "__main__":
        return True
    is_ours = name.partition(".")[0] == "facefold"
    return file is not None and not is_ours and not is_installed(Path(file))


def is_installed(path: Path) -> bool:
    in_python = path.is_relative_to(_STANDARD_LIBRARY)
    return in_python or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@cache
def package_version(package: str) -> str | None:
    """Of whatever installed the top-level module `package`."""
    try:
        return version({"sklearn": "scikit-learn"}.get(package, package))
    except PackageNotFoundError:  # Reading every distribution's files takes a second.
        return ", ".join(map(version, _distributions().get(package, ()))) or None


def load_class(reference: str) -> Any:
    module, name = reference.split(":")
    files = own_files(reference)
    digests = {path.absolute().as_posix(): source_digest(path) for path in files.values()}
    if module not in _loaded or _loaded[module][0] != digests:
        for stale in files:  # A process that outlives an edit must not keep old code.
            sys.modules.pop(stale, None)
        _workspaces.update(dict.fromkeys(imported(module, Path()), Path.cwd()))
        _loaded[module] = digests, vars(_import(module, reference))
    names = _loaded[module][1]
    found = names.get(name) or getattr(sys.modules.get(module), name, None)
    if found is None:
        classes = [key for key, value in names.items() if callable(value)]
        raise UserError(f"{module} defines no '{name}'; {suggest(name, classes)}")
    return found


def has_loaded_any() -> bool:
    return bool(_loaded)


def was_loaded(reference: str | None, value: Any) -> bool:
    """Whether `value` is what `load_class` gave for `reference`."""
    module, _, name = (reference or "").partition(":")
    return module in _loaded and _loaded[module][1].get(name) is value


def _forget_other_workspaces() -> None:
    """Or a program that has changed folders would run the last one's code, and hash none."""
    for module, workspace in list(_workspaces.items()):
        if workspace != Path.cwd():
            for known in (sys.modules, _loaded, _workspaces):
                known.pop(module, None)


def _import(module: str, reference: str) -> Any:
    importlib.invalidate_caches()
    # Cached bytecode is matched by size and whole seconds, which a quick edit can leave the same.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, folder := str(Path.cwd()))
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"{reference} cannot be imported: {error}.") from error
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = wrote_bytecode
