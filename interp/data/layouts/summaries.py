"""Logs without a question: summaries of a source, and texts that were written from a record."""

import json
from collections.abc import Collection

from interp.data.cells import unpacked
from interp.data.fields import PASSAGE_FIELDS, Found
from interp.data.layouts.layout import Cells
from interp.data.records import NO_QUESTION

_NAMES = {"passages": ("source", "source_text", "article", "record"), "response": ("summary",)}


def as_a_summary(found: Found, cells: Cells, chosen: Collection[str]) -> Found:
    """The fields that make the row one, if it has a source and a response. Those `chosen` with --field stay."""
    own = dict(found)
    for field, names in _NAMES.items():
        if field not in {*found, *chosen} and (name := next(filter(cells.has, names), None)):
            own[field] = name, cells.raw(name)
    if not own.keys() >= _NAMES.keys():
        return {}
    column, cell = own["passages"]
    source = unpacked(cell, cells.where)
    if isinstance(source, dict) and not any(map(Cells(source, cells.where).has, PASSAGE_FIELDS["text"])):
        record = cell if isinstance(cell, str) else json.dumps(source, ensure_ascii=False, default=str)
        own["passages"] = column, [record]
    return own | {"question": ("", NO_QUESTION)}
