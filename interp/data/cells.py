"""The value in a cell or field: text, a number, or a list written out as JSON or Python."""

import ast
import datetime
import decimal
import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from interp.data.formats.json_stream import DECODER
from interp.data.formats.record import check_depth, too_deep
from interp.errors import InterpError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# NumPy prints lists without commas, and Python would read ['a' 'b'] as the single text 'ab'.
_BEFORE_MISSING_COMMA = re.compile(rf"""({_QUOTED}|[}}\]])(\s+(?=['"{{\[]))?""", re.DOTALL)
_SURELY_A_LITERAL = re.compile(r"""\[\s*(?:['"‘“]|\{\s*['"]|\[\s*['"])""")
_PLAIN_ALREADY = (str, list, dict, int, type(None))


def plain(value: Any) -> Any:
    """A value of NumPy, pandas or Arrow as Python's own; a missing one as None."""
    if isinstance(value, _PLAIN_ALREADY):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if (isinstance(value, float) and math.isnan(value)) or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return list(value) if isinstance(value, tuple) else dict(value) if isinstance(value, Mapping) else value


def unpacked(value: Any, where: str) -> Any:
    """The list or object that a text spells out, or else the value itself."""
    value = plain(value)
    if not isinstance(value, str) or not (spelt := value.strip()).startswith(("[", "{")):
        return value
    for parse in (DECODER.decode, _python_literal):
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


def _python_literal(spelt: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about unknown escapes, which are kept as they stand
        return ast.literal_eval(_BEFORE_MISSING_COMMA.sub(lambda found: found[1] + ", " * bool(found[2]), spelt))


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
