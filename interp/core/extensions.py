"""What measures, conditions, methods, decoders and families share, and loading one from `file.py:name`."""

import hashlib
import importlib
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from interp.core.errors import InterpError, first_line, unknown_name

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_PACKAGE = Path(__file__).parents[1]


class Extension:
    """A value that a user can define, and pass to the option that is named by its `kind`."""

    kind: ClassVar[str]
    name: str

    def _entry(self) -> dict[str, Any]:
        """What a manifest says of it, beside its fingerprint."""
        return {}


def name_of(value: str | Extension) -> str:
    """A built-in value may be given by its name alone."""
    return value if isinstance(value, str) else value.name


def require_name(kind: str, name: object) -> None:
    """A name goes into tables, flags and file names, so it holds nothing that any of them would misread."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InterpError(
            f"A {kind} takes its name first: a letter, then up to 63 letters, digits, hyphens or underscores. "
            f"{name!r} is no such name."
        )


def require_function(kind: str, name: str, function: object) -> None:
    if not callable(function):
        raise InterpError(f"The {kind} {name} needs a function after its name, not a {type(function).__name__}.")


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Around a user's code. What it raises becomes one error that says where, with the original as its cause."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InterpError | MemoryError) or "out of memory" in str(error).lower():
            raise
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(_PACKAGE)]
        theirs = [frame for frame in theirs if not frame.filename.startswith("<frozen")]
        theirs = [frame for frame in theirs if Path(frame.filename).parent.name != "importlib"]
        place = f" ({theirs[0].filename}, line {theirs[0].lineno})" if theirs else ""
        raise InterpError(
            f"{culprit} raised {type(error).__name__}: {first_line(error)}{place}. Correct it, and run again."
        ) from error


def is_reference(text: str) -> bool:
    """No name holds a colon."""
    return ":" in text


def load(reference: str) -> Any:
    """Import what `module:name` or `file.py:name` names. This runs the user's code, so no stored text may reach it."""
    source, _, name = reference.rpartition(":")
    module = _file_module(Path(source).expanduser()) if source.endswith(".py") else _named_module(source)
    if not hasattr(module, name):
        defined = [own for own, value in vars(module).items() if isinstance(value, Extension)]
        if not defined:
            raise InterpError(f"{source} defines no {name!r}, nor any other value for interp. Check the name.")
        raise unknown_name(f"name in {source}:", name, defined)
    return getattr(module, name)


def _named_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InterpError(f"{name!r} is neither a module nor a .py file. Write module:name or file.py:name.")
    with _importing_from(Path.cwd()), blaming(f"Importing {name}"):
        return importlib.import_module(name)


def _file_module(path: Path) -> ModuleType:
    """A file runs once for each text that it has. A cached .pyc could miss an edit made within a second."""
    path = path.absolute()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InterpError(f"Cannot read {path}: {error.strerror}. Check the path before the colon.") from error
    name = "interp_file_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path)
        sys.modules[name] = module  # a dataclass looks its module up while it is being defined
        try:
            with _importing_from(path.parent), blaming(str(path)):
                exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """As a script does, the user's code finds the modules beside it."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
