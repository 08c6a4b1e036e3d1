"""What every format yields, what it is told to look for, and the limits that it enforces."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from interp.errors import InterpError

MAX_RECORD_BYTES = 16 * 2**20
MAX_DEPTH = 64
_CONTAINERS = (dict, list, tuple)


class Record(NamedTuple):
    where: str  # for messages: "file.csv, line 7"
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Expected:
    """`knows` says whether a name is a field's, which tells a header from a title and a record from a wrapper."""

    knows: Callable[[str], bool]
    encoding: str | None = None
    sheet: str | None = None


def too_large(where: str) -> InterpError:
    return InterpError(
        f"{where}: the record is larger than 16 MB, or a quote or bracket in it is never closed. "
        "Mend it, or keep fewer passages."
    )


def too_deep(where: str) -> InterpError:
    return InterpError(f"{where}: the record is nested more than {MAX_DEPTH} deep. Flatten it.")


def check_depth(value: Any, where: str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, _CONTAINERS)]
        if not containers:
            return
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
    raise too_deep(where)


def over_limit(text: str) -> bool:
    if len(text) * 4 <= MAX_RECORD_BYTES:
        return False
    return len(text.encode(errors="replace")) > MAX_RECORD_BYTES
