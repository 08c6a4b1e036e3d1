"""What every format yields, what it is told to look for, and the limits that it enforces."""

import gzip
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from interp.core.errors import InterpError

MAX_RECORD_BYTES = 16 * 2**20
MAX_DEPTH = 64
# A compressed file may unpack to the larger of these. Real text shrinks to a third or a tenth.
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_UNPACKED_RATIO = 200
WRAPPERS = ("data", "results", "rows", "records", "examples", "items", "questions", "samples", "traces", "logs")
DAMAGED_ARCHIVE = (EOFError, zlib.error, gzip.BadGzipFile)
_CONTAINERS = (dict, list, tuple)


class Record(NamedTuple):
    where: str  # for messages: "file.csv, line 7"
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Expected:
    """`knows` says whether a name is a field's, which tells a header from a title and a record from a wrapper.

    `passed_over` is told the keys of the lists and objects that stand beside the records.
    """

    knows: Callable[[str], bool]
    encoding: str | None = None
    sheet: str | None = None
    passed_over: Callable[[list[str]], None] = lambda _keys: None


def too_large(where: str) -> InterpError:
    return InterpError(
        f"{where}: the record is larger than 16 MB, or a quote or bracket in it is never closed. "
        "Mend it, or keep fewer passages."
    )


def too_deep(where: str) -> InterpError:
    return InterpError(f"{where}: the record is nested more than {MAX_DEPTH} deep. Flatten it.")


def check_unpacked(unpacked: int, packed: int, name: str) -> None:
    if unpacked > max(MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO * packed):
        raise InterpError(
            f"{name} unpacks to more than 128 MB and more than {MAX_UNPACKED_RATIO} times its size, which is the "
            "limit. If it is really data, save it uncompressed as JSON Lines or CSV."
        )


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
