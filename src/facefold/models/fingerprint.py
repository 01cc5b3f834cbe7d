"""A hash of a model that Python passed, so that its fits are kept like any other's."""

import dis
import hashlib
import inspect
import io
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from facefold.errors import UserError
from facefold.models.own import is_own, own_files, package_version
from facefold.sources import imported, source_digest

_INERT = {"__doc__", "__module__", "__dict__", "__weakref__", "__annotations__", "_abc_impl"}
_INERT |= {"__slotnames__", "__firstlineno__", "__annotate_func__", "__annotations_cache__"}
_CachedFunction = type(cache(len))  # Pickle would write only its name.


def fingerprint(value: Any) -> str:
    """A library's classes and functions count by name and version. The user's own count by their
    code and the globals that it reads, wherever they were defined: in a file or in a notebook."""
    try:
        _Pickler(file := io.BytesIO()).dump(value)
    except (TypeError, AttributeError, ValueError, pickle.PicklingError) as error:
        name = getattr(value, "__name__", type(value).__name__)
        raise UserError(
            f"{name} cannot be copied ({error}); keep open files and locks out of it, and out of "
            "the globals that it reads."
        ) from None
    return hashlib.sha256(file.getbuffer()).hexdigest()


class _Pickler(pickle.Pickler):
    """What it writes is only hashed, never loaded."""

    def persistent_id(self, value: Any) -> Any:
        """A set's order changes from one process to the next."""
        return sorted(value, key=repr) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        parts = None if value is tuple else _parts(value)
        return NotImplemented if parts is None else (tuple, (), parts)


def _parts(value: Any) -> list[Any] | None:
    """What stands for `value`, or None where its own pickle will do."""
    if isinstance(value, ModuleType):
        return _module(value)
    if isinstance(value, type | FunctionType):
        module = sys.modules.get(value.__module__)
        if module and not is_own(module):
            return [value.__qualname__, *_module(module)]
        return _class(value) if isinstance(value, type) else _function(value)
    if isinstance(value, CodeType):
        return _code(value)
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, classmethod | staticmethod | _CachedFunction):
        return [value.__wrapped__]
    if isinstance(value, MappingProxyType):  # As in a dataclass's fields.
        return [dict(value)]
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        # Torch's own pickles hold memory addresses.
        return [value.detach().cpu().double().numpy(), value.requires_grad]
    return None


def _module(module: ModuleType) -> list[Any]:
    name, file = module.__name__, getattr(module, "__file__", None)
    if not is_own(module):
        package = name.partition(".")[0]
        return [name, package not in sys.stdlib_module_names and package_version(package)]
    if file is None:
        return [name]
    path = Path(file).absolute()
    root = path.parents[name.count(".") + (path.stem == "__init__")]
    return [name, *map(source_digest, imported(name, root).values())]


def _class(value: type) -> list[Any]:
    # scikit-learn adds a descriptor for each `set_*_request`, made from the signatures.
    members = {
        name: member
        for name, member in vars(value).items()
        if name not in _INERT and not inspect.ismemberdescriptor(member)
        if not name.endswith("_request")
    }
    return [value.__qualname__, value.__bases__, members]


def _function(value: FunctionType) -> list[Any]:
    steps = list(_instructions(value.__code__))

    def names(*operations: str) -> list[str]:
        return sorted({step.argval for step in steps if step.opname in operations})

    attributes = names("LOAD_ATTR", "LOAD_METHOD")
    read = _read(value.__globals__, names("LOAD_GLOBAL", "LOAD_NAME"), attributes)
    files: list[str] = []
    for module in names("IMPORT_NAME"):
        with suppress(UserError):  # The function may do without it.
            files += map(source_digest, own_files(module).values())
    closed = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, closed, read, files]


def _read(
    scope: dict[str, Any], names: Collection[str], attributes: Collection[str]
) -> dict[str, Any]:
    """The values of `names`. Of an own module, such as `config`, also what has been set in it."""
    read = {name: scope[name] for name in names if name in scope}
    for name, value in read.items():
        if isinstance(value, ModuleType) and is_own(value):
            further = [attribute for attribute in attributes if attribute != name]
            read[name] = [value, _read(vars(value), attributes, further)]
    return read


def _code(code: CodeType) -> list[Any]:
    """Constants stand where they are used, so a docstring is in it nowhere."""
    steps = [
        (step.opcode, code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.arg)
        for step in dis.get_instructions(code)
    ]
    return [steps, code.co_names, code.co_varnames, code.co_exceptiontable]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
