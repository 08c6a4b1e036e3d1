"""The types of options. Each takes a value in the forms in which users give it, and pydantic checks the rest."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, Strict, ValidationInfo

from interp.core import extensions
from interp.core.errors import InterpError
from interp.core.extensions import Extension
from interp.core.options import flag, spell


def _python_number(value: Any) -> Any:
    """NumPy's numbers are welcome. True is none."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return value
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def _text(value: Any) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _texts(value: Any) -> list[str]:
    """A dict stands for its entries as KEY=VALUE."""
    if isinstance(value, Mapping):
        return [f"{spell(key)}={'' if entry is None else entry}" for key, entry in value.items()]
    return [_text(item) for item in _items(value)]


def _names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part for text in _texts(value) for part in _parts(text)))


def _extensions(value: Any, info: ValidationInfo) -> tuple[str | Extension, ...]:
    """Built-in names stay names. Each `module:name` or `file.py:name` is replaced by what it names."""
    name = str(info.field_name)
    given: list[Any] = []
    for item in _items(value):
        for part in _parts(item) if isinstance(item, str) else _items(item):
            if isinstance(part, str) and extensions.is_reference(part):
                given += _items(extensions.load(part))
            else:
                given.append(part)
    by_name: dict[str, str | Extension] = {}
    for item in given:
        _require_kind(name, item)
        if by_name.setdefault(extensions.name_of(item), item) != item:
            raise InterpError(f"Two values of {flag(name)} are both called {extensions.name_of(item)}. Rename one.")
    return tuple(by_name.values())


def _one_extension(value: Any, info: ValidationInfo) -> str | Extension:
    name = str(info.field_name)
    values = _extensions(value, info)
    if len(values) != 1:
        raise InterpError(f"{flag(name)} takes one {name}, not {len(values)}. Compare several in a study.")
    return values[0]


def _require_kind(name: str, item: Any) -> None:
    if isinstance(item, str) or (isinstance(item, Extension) and item.kind == name):
        return
    remedy = f"Give an interp.{name.title()}"
    if callable(item) and name in ("measure", "condition", "decoder"):
        remedy = f'Give it a name: interp.{name.title()}("name", function)'
    raise InterpError(f"{flag(name)} cannot take a {type(item).__name__}. {remedy}.")


NAMES = BeforeValidator(_names)  # repeated, or separated by commas
EXTENSIONS = PlainValidator(_extensions)
EXTENSION = PlainValidator(_one_extension)
AT_LEAST_ONE = Field(min_length=1)

Switch = Annotated[bool, Strict()]
Whole = Annotated[int, Strict(), BeforeValidator(_python_number)]
Number = Annotated[float, Strict(), BeforeValidator(_python_number)]
Text = Annotated[str, BeforeValidator(_text)]
Names = Annotated[tuple[str, ...], NAMES]
# For ids, paths and the names of columns, which may hold commas.
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda value: sorted(set(_texts(value))))]
