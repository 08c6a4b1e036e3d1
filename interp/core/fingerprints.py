"""Knowing a user's function by what it computes, so that a changed one is never taken for the stored one."""

import copyreg
import dis
import hashlib
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from interp.core.stored_names import NAMES_IN_STORED_FINGERPRINTS

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")
# What Python itself puts into a module or a class. It says where the code is, and not what it does.
_BOOKKEEPING = frozenset(
    "__builtins__ __cached__ __dict__ __doc__ __file__ __firstlineno__ __loader__ __module__ __name__ __package__ "
    "__path__ __slotnames__ __spec__ __warningregistry__ __weakref__ _abc_impl".split()
)


def fingerprint(value: object, named: Mapping[int, str] | None = None) -> str:
    """Hash a value with all that it depends on.

    That is a function's bytecode, defaults and closure, the globals that it names, and so on through the user's own
    modules and objects. Arrays and tensors count by their content, and installed packages by their names.
    Comments, line numbers and file names do not count, nor do the files that a function opens.

    Args:
        value: A function, or any object that holds functions.
        named: Objects that count by a name alone, each by its `id`.

    Returns:
        A SHA-256 in hexadecimal. It is the same in every process of one Python version.
    """
    return _Walk(value, named or {}).sha256


def own_modules(value: object) -> list[ModuleType]:
    """The user's modules that a value depends on. Another machine cannot be expected to import them."""
    names = _Walk(value, {}).module_names
    return [sys.modules[name] for name in sorted(names) if _is_own_module(sys.modules.get(name))]


class _Walk:
    """One visit to everything that a value reaches, in a fixed order. It uses a stack, as the reach can be deep."""

    def __init__(self, value: object, named: Mapping[int, str], enclosing_sets: frozenset[int] = frozenset()) -> None:
        self._named = named
        self._enclosing_sets = enclosing_sets
        self.module_names: set[str] = set()
        hashed = hashlib.sha256()
        visited: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not used again
        waiting = [value]
        while waiting:
            item = waiting.pop()
            item = named.get(id(item), item)
            if type(item) in _PLAIN:
                spelling = item if isinstance(item, bytes) else ascii(item).encode()
                hashed.update(f"{type(item).__name__} {len(spelling)} ".encode() + spelling)
            elif id(item) in visited:
                hashed.update(f"again {visited[id(item)][0]} ".encode())
            else:
                # Whether two equal constants are one object depends on how the code was compiled.
                if not isinstance(item, tuple | frozenset | CodeType):
                    visited[id(item)] = len(visited), item
                parts = self._parts(item)
                hashed.update(f"{type(item).__name__} of {len(parts)} ".encode())
                waiting += reversed(parts)
        self.sha256 = hashed.hexdigest()

    def _parts(self, item: Any) -> list[Any]:
        if type(item) in (list, tuple):
            return list(item)
        if type(item) in (set, frozenset):
            return self._set_parts(item)
        if type(item) in (dict, type(type.__dict__)):
            return list(item.items())
        if isinstance(item, CodeType):
            return [item.co_code, item.co_consts, item.co_names, item.co_varnames, item.co_exceptiontable]
        if isinstance(item, FunctionType):
            return self._function_parts(item)
        if isinstance(item, ModuleType):
            self.module_names.add(item.__name__)
            return _members(vars(item)) if _is_own_module(item) else [item.__name__]
        if isinstance(item, type):
            self.module_names.add(item.__module__)
            if _is_installed_class(item):
                return [_module_name(item.__module__), item.__qualname__]
            return [item.__bases__, *_members(vars(item))]
        return _object_parts(item)

    def _set_parts(self, members: Any) -> list[str]:
        """A set has no fixed order, so each member gets a walk of its own. That may lead back to the set."""
        if id(members) in self._enclosing_sets:
            return []
        walks = [_Walk(member, self._named, self._enclosing_sets | {id(members)}) for member in members]
        self.module_names.update(*(walk.module_names for walk in walks))
        return sorted(walk.sha256 for walk in walks)

    def _function_parts(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        closure = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                closure.append(cell.cell_contents)
        state = [closure, function.__defaults__, function.__kwdefaults__]
        self.module_names.add(function.__module__)
        if _is_installed(code.co_filename):
            # Its closure may hold a function of the user's, as a decorator's does.
            return [_module_name(function.__globals__.get("__name__")), code.co_qualname, code, *state]
        namespace = function.__globals__
        named = [(name, namespace[name]) for name in _names(code, "LOAD_GLOBAL", "LOAD_NAME") if name in namespace]
        imported = [_own_source(name) for name in _names(code, "IMPORT_NAME")]
        return [code, *state, vars(function), named, imported]


def _object_parts(item: Any) -> list[Any]:
    kind = type(item)
    torch = sys.modules.get("torch")
    if torch and isinstance(item, torch.Tensor) and not item.is_meta:
        octets = item.detach().to_dense().cpu().contiguous().flatten().view(torch.uint8)
        return [str(item.dtype), tuple(item.shape), hashlib.sha256(octets.numpy()).hexdigest()]
    if hasattr(kind, "_fingerprint_parts"):
        return [kind, item._fingerprint_parts()]
    if isinstance(item, property):
        return [item.fget]
    if isinstance(item, staticmethod | classmethod):
        return [item.__func__]
    if callable(item) and "__wrapped__" in getattr(item, "__dict__", ()):  # as under `functools.cache`
        return [kind, item.__wrapped__]
    if hasattr(kind, "__func__") and hasattr(kind, "__self__"):
        return [item.__func__, item.__self__]
    try:
        # The standard way in which an object says what it is made of. Nothing is pickled.
        recipe = copyreg.dispatch_table[kind](item) if kind in copyreg.dispatch_table else item.__reduce_ex__(4)
    except Exception:  # a lock or an open file, or an object that holds one, may raise anything here
        return [kind, getattr(item, "__dict__", None), _ADDRESS.sub("", repr(item))]
    if isinstance(recipe, str):
        return [getattr(item, "__module__", None), recipe]
    return [kind, *recipe[1:3], *(list(items or ()) for items in recipe[3:5])]


def _module_name(name: Any) -> Any:
    return NAMES_IN_STORED_FINGERPRINTS.get(name, name)


def _members(namespace: Mapping[str, Any]) -> list[Any]:
    return [(name, namespace[name]) for name in sorted(namespace) if name not in _BOOKKEEPING]


def _names(code: CodeType, *operations: str) -> list[str]:
    """The names that these instructions take, in a function and in those inside it."""

    def found_in(block: CodeType) -> Iterator[str]:
        yield from (step.argval for step in dis.get_instructions(block) if step.opname in operations)
        for constant in block.co_consts:
            if isinstance(constant, CodeType):
                yield from found_in(constant)

    return sorted(set(found_in(code)))


def _own_source(module_name: str) -> list[bytes]:
    """The text of a user's module or package that a function imports when it is called. It is not imported here."""
    with suppress(ImportError, ValueError, OSError):
        spec = importlib.util.find_spec(module_name.partition(".")[0])
        if spec and spec.has_location and spec.origin and not _is_installed(spec.origin):
            origin = Path(spec.origin)
            files = sorted(origin.parent.rglob("*.py")) if spec.submodule_search_locations else [origin]
            return [file.read_bytes() for file in files]
    return []


def _is_own_module(module: ModuleType | None) -> bool:
    file = vars(module).get("__file__") if module else None
    return isinstance(file, str) and Path(file).is_absolute() and not _is_installed(file)


def _is_installed_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    if module is None:  # some extension modules give their classes a module that does not exist
        return not any(isinstance(member, FunctionType) for member in vars(kind).values())
    return kind.__module__ != "__main__" and not _is_own_module(module)


def _is_installed(file: str) -> bool:
    return file.startswith("<frozen") or any(PurePath(file).is_relative_to(folder) for folder in _library_folders())


@cache
def _library_folders() -> list[str]:
    paths = sysconfig.get_paths()
    return [
        *(paths[name] for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[1]),
    ]
