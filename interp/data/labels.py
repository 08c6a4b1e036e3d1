"""Labels of hallucination, and which way they point."""

import re
from collections.abc import Mapping
from typing import Any

from interp.data.cells import as_text, plain, unpacked
from interp.data.fields import LABEL_FIELDS, Found, column_key
from interp.data.notes import Notes
from interp.data.records import Label
from interp.errors import InterpError

_FLAGS = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)
_VERDICTS = dict.fromkeys(("hallucinated", "hallucination"), True) | dict.fromkeys(("faithful", "grounded"), False)
_SOUNDS_BAD = re.compile(r"halluc|unsupported|unfaithful|ungrounded|incorrect|inconsistent|wrong|error")
_SOUNDS_GOOD = re.compile(
    r"faithful|grounded|support|adher|correct|consistent|factual|accura|valid|accept|entail|attribut|truth|true"
    r"|good|pass|score|^(?:is)?ok|(?:no|not|non|without)(?:halluc|error)|free"
)


def read_label(found: Found, response: str, start: int, where: str, notes: Notes) -> Label | None:
    """`response` is as the file has it. The spans returned count from `start`, where its scored text begins."""
    field = next((field for field in LABEL_FIELDS if field in found), None)
    if field is None:
        return None
    column, cell = found[field]
    value = unpacked(cell, where)
    if isinstance(value, list):
        spans = (_span(plain(item), response, where) for item in value)
        return Label(bool(value), tuple((first - start, end - start) for first, end in spans))
    word = as_text(value, "the label", where).strip().casefold().removesuffix(".0")
    if word in _FLAGS:
        return Label(_FLAGS[word] == _true_is_hallucinated(field, column, notes))
    if word and word not in _VERDICTS:
        raise InterpError(
            f"{where}: the label {word[:40]!r} is not understood. Write hallucinated or faithful; 1, true or yes "
            "and 0, false or no; or a list of spans with start and end."
        )
    return Label(_VERDICTS[word]) if word else None


def _true_is_hallucinated(field: str, column: str, notes: Notes) -> bool:
    """`--field label=COLUMN` has always meant that 1 is hallucinated. A name that says otherwise is not overruled."""
    if field != "label":
        return field == "hallucinated"
    key = column_key(column)
    for known, names in LABEL_FIELDS.items():
        if key in map(column_key, names):
            return known != "faithful"
    choice = (
        f"Say --field hallucinated={column} if true marks a hallucinated response, "
        f"or --field faithful={column} if it marks a faithful one"
    )
    if _SOUNDS_GOOD.search(re.sub(r"(?:un|in)(?:supported|faithful|grounded|correct|consistent)", "", key)):
        raise InterpError(f"The column {column!r} may be true for good responses or for bad ones. {choice}.")
    if not _SOUNDS_BAD.search(key):
        notes.say(f"--field label reads true in {column!r} as hallucinated. {choice}.")
    return True


def _span(item: Any, response: str, where: str) -> tuple[int, int]:
    named = {column_key(str(key)): value for key, value in item.items()} if isinstance(item, Mapping) else {}
    ends = [named.get("start"), named.get("end")] if isinstance(item, Mapping) else item
    if not (isinstance(ends, list) and len(ends) == 2 and all(re.fullmatch("[0-9]{1,9}", str(end)) for end in ends)):
        raise InterpError(f"{where}: each labelled span needs a whole-number start and end. Mend it.")
    start, end = map(int, ends)
    if not 0 <= start < end <= len(response) or named.get("text") not in (None, response[start:end]):
        raise InterpError(f"{where}: the labelled span {start}-{end} does not match the response. Mend either.")
    return start, end
