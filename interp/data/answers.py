"""Accepted answers, from each of the shapes in which files hold them."""

import re
from typing import Any, NamedTuple

from interp.data.cells import as_text, plain, unpacked
from interp.data.limits import MAX_ALIAS_LENGTH, MAX_ALIASES, require_at_most

_AS_PANDAS_SAVES_IT = re.compile(r"(-?\d+)\.0")  # a whole number, in a column that has a gap
_SEPARATOR = re.compile(r"\S\s*[;|]\s*\S|\S / \S")


class Answers(NamedTuple):
    aliases: tuple[str, ...]  # of all the parts
    parts: tuple[tuple[str, ...], ...] = ()  # where there are several, all of which are needed
    may_be_a_list: bool = False  # one cell with a separator in it


def read_answers(cell: Any, where: str, what: str = "an answer") -> Answers:
    """A list holds aliases. A list with lists in it holds parts, and each inner list holds the aliases of one."""
    value = unpacked(cell, where)
    if not isinstance(value, list):
        text = as_text(value, what, where).strip()
        if whole_number := _AS_PANDAS_SAVES_IT.fullmatch(text):
            text = whole_number[1]
        return Answers(_aliases([text], what, where), may_be_a_list=bool(_SEPARATOR.search(text)))
    require_at_most(MAX_ALIASES, value, "answers", where)
    items = [plain(item) for item in value]
    if not any(isinstance(item, list) for item in items):
        return Answers(_aliases(items, what, where))
    read = (_aliases(item if isinstance(item, list) else [item], what, where) for item in items)
    parts = tuple(dict.fromkeys(part for part in read if part))
    aliases = _aliases([alias for part in parts for alias in part], what, where)
    return Answers(aliases, parts if len(parts) > 1 else ())


def _aliases(items: list[Any], what: str, where: str) -> tuple[str, ...]:
    require_at_most(MAX_ALIASES, items, "answers", where)
    texts = [as_text(item, what, where).strip() for item in items]
    require_at_most(MAX_ALIAS_LENGTH, max(texts, key=len, default=""), f"characters in {what}", where)
    return tuple(dict.fromkeys(filter(None, texts)))
