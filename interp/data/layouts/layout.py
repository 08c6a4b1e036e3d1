"""`Layout`, and the `Cells` that it reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from interp.data.cells import as_text, plain, unpacked
from interp.data.fields import Found, column_key


class LeftOut(Exception):
    """A record cannot be read either way. The message becomes a warning that names it."""


class Cells:
    """A record's values, by their names in any case and spacing. `used` collects the columns that were read."""

    def __init__(self, values: Mapping[Any, Any], where: str) -> None:
        self.where = where
        self.used: set[Any] = set()
        self._values = values
        self._columns = {column_key(str(name)): name for name in values}

    def has(self, *names: str) -> bool:
        return all(column_key(name) in self._columns for name in names)

    def raw(self, name: str) -> Any:
        """None if there is no such column."""
        if not self.has(name):
            return None
        column = self._columns[column_key(name)]
        self.used.add(column)
        return plain(self._values[column])

    def value(self, name: str) -> Any:
        return unpacked(self.raw(name), self.where)

    def text(self, name: str) -> str:
        return as_text(self.raw(name), name, self.where)

    def items(self, name: str) -> list[Any]:
        """One value counts as a list of one."""
        value = self.value(name)
        if isinstance(value, list):
            return [plain(item) for item in value]
        return [] if value in (None, "") else [value]

    def rest(self) -> dict[Any, Any]:
        return {name: value for name, value in self._values.items() if name not in self.used}


@dataclass(frozen=True)
class Layout:
    name: str
    marks: tuple[str, ...]  # the columns that tell it from any other
    read: Callable[[Cells], Found]  # gives nothing if the record only looks like one of its own
