"""The value in a cell or field: text, a number, or a list written out as JSON or Python."""

import datetime
import decimal
import math
import re
from collections.abc import Mapping
from typing import Any

from interp.core.errors import InterpError
from interp.data.formats.json_stream import DECODER
from interp.data.formats.record import check_depth, too_deep
from interp.data.printed import parse_printed

_OBJECT = r"[A-Z]\w{1,80}\(\w{1,80}="  # as Python prints one
_MAY_BE_PRINTED = re.compile(rf"\s*(?:[\[{{]|{_OBJECT})")
_SURELY_A_LITERAL = re.compile(rf"""\[\s*(?:['"‘“]|\{{\s*['"]|\[\s*['"]|\(?{_OBJECT})""")
_PLAIN_ALREADY = (str, list, dict, int, type(None))


def plain(value: Any) -> Any:
    """A value of NumPy, pandas, Arrow or pydantic as Python's own; a missing one as None."""
    if isinstance(value, _PLAIN_ALREADY):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "model_dump"):  # as LangChain's documents and messages have
        value = value.model_dump()
    if (isinstance(value, float) and math.isnan(value)) or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return list(value) if isinstance(value, tuple) else dict(value) if isinstance(value, Mapping) else value


def unpacked(value: Any, where: str) -> Any:
    """The list or object that a text spells out, or else the value itself."""
    value = plain(value)
    if not isinstance(value, str) or not _MAY_BE_PRINTED.match(value):
        return value
    spelt = value.strip()
    for parse in (DECODER.decode, parse_printed):
        try:
            parsed = parse(spelt)
        except RecursionError:
            raise too_deep(where) from None
        except (ValueError, SyntaxError, KeyError, TypeError, MemoryError):
            continue
        if isinstance(parsed, list | dict):
            check_depth(parsed, where)
            return parsed
    if _SURELY_A_LITERAL.match(spelt):
        raise InterpError(
            f"{where}: {spelt[:40]!r} begins like a list but is not a whole one. Write it as JSON with "
            "straight quotes; a spreadsheet cuts a cell at 32,767 characters."
        )
    return value


def parsed_or_as_it_is(value: Any) -> Any:
    """As `unpacked`, for a cell that may well be ordinary text."""
    try:
        return unpacked(value, "")
    except InterpError:
        return value


def as_text(value: Any, what: str, where: str) -> str:
    value = plain(value)
    if isinstance(value, str):
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise InterpError(f"{where}: {what} holds half of a Unicode character. Remove it.") from None
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return format(decimal.Decimal(f"{value:.15g}"), "f")
    if isinstance(value, int | decimal.Decimal):
        return str(value)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        raise InterpError(
            f"{where}: {what} is stored as a date or time ({value}), so its spelling is lost. "
            "Store it as text, spelt as in the passages."
        )
    found = str(value) if isinstance(value, ValueError) else f"a {type(value).__name__}"
    raise InterpError(f"{where}: {what} must be text, not {found}. Mend it, or pick the column with --field.")
