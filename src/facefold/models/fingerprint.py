"""A hash of a model that Python passed, so that its fits are kept like any other's."""

import hashlib
import inspect
import io
import pickle
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from facefold.errors import UserError
from facefold.models.own import is_installed, package_version
from facefold.sources import source_digest

_INERT = {"__doc__", "__module__", "__dict__", "__weakref__", "__annotations__", "_abc_impl"}
_INERT |= {"__slotnames__", "__firstlineno__"}


def fingerprint(value: Any) -> str:
    """A library's classes and functions count by name and version. The user's own count by their
    code and the globals that it reads, wherever they were defined: in a file or in a notebook."""
    try:
        _Pickler(file := io.BytesIO()).dump(value)
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise UserError(f"The model cannot be copied for each fit ({error}).") from None
    return hashlib.sha256(file.getbuffer()).hexdigest()


class _Pickler(pickle.Pickler):
    """What it writes is only hashed, never loaded."""

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        if isinstance(value, ModuleType):
            return tuple, (), _module(value)
        if isinstance(value, type | FunctionType):
            module = sys.modules.get(value.__module__)
            if module and not _is_own(module):
                return tuple, (), [value.__qualname__, *_module(module)]
            return tuple, (), _class(value) if isinstance(value, type) else _function(value)
        if isinstance(value, CodeType):
            return tuple, (), [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, property):
            return tuple, (), [value.fget, value.fset]
        if isinstance(value, classmethod | staticmethod):
            return tuple, (), [value.__func__]
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            # Torch's own pickles hold memory addresses.
            return tuple, (), [value.detach().cpu().double().numpy(), value.requires_grad]
        return NotImplemented


def _is_own(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    if module.__name__ == "__main__":
        return True
    is_ours = module.__name__.partition(".")[0] == "facefold"
    return file is not None and not is_ours and not is_installed(Path(file))


def _module(module: ModuleType) -> list[Any]:
    package, file = module.__name__.partition(".")[0], getattr(module, "__file__", None) or ""
    if _is_own(module):
        return [module.__name__, file.endswith(".py") and source_digest(Path(file))]
    return [module.__name__, package not in sys.stdlib_module_names and package_version(package)]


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
    code = value.__code__
    constants = [None if each is value.__doc__ else each for each in code.co_consts]
    read = {name: value.__globals__[name] for name in _names(code) if name in value.__globals__}
    closed = [cell.cell_contents for cell in value.__closure__ or ()]
    defaults = value.__defaults__, value.__kwdefaults__
    return [code.co_code, constants, code.co_names, code.co_varnames, defaults, closed, read]


def _names(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names(each))]
