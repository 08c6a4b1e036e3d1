"""Labels of hallucination, and which way they point."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from interp.core.errors import InterpError
from interp.data.cells import as_text, parsed_or_as_it_is, plain, unpacked
from interp.data.fields import LABEL_FIELDS, Found, column_key
from interp.data.notes import Notes, TwoReadings
from interp.data.records import Label

_FLAGS = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)
_VERDICTS = {
    **dict.fromkeys(("hallucinated", "hallucination", "fail", "unfaithful", "unsupported", "inconsistent"), True),
    **dict.fromkeys(("faithful", "grounded", "pass", "supported", "consistent", "factual"), False),
}
_SOUNDS_BAD = re.compile(r"halluc|unsupported|unfaithful|ungrounded|incorrect|inconsistent|wrong|error")
_SOUNDS_GOOD = re.compile(
    r"faithful|grounded|support|adher|correct|consistent|factual|accura|valid|accept|entail|attribut|truth|true"
    r"|good|pass|score|^(?:is)?ok|(?:no|not|non|without)(?:halluc|error)|free"
)
_FIELD_BY_KEY = {column_key(name): field for field, names in LABEL_FIELDS.items() for name in names}


def label_field_called(column: str) -> str | None:
    """The label field that a column's name stands for, whatever the column holds."""
    return _FIELD_BY_KEY.get(column_key(column))


def label_field(rows: Sequence[tuple[str, Found]], chosen: Collection[str]) -> str | None:
    """The field that holds a file's labels. A column of such a name that holds no label at all is the user's own.

    Args:
        rows: Each row's place, and its fields.
        chosen: The fields that the user has named with --field.
    """
    if named := [field for field in LABEL_FIELDS if field in chosen]:
        return named[0]
    for field in LABEL_FIELDS:
        cells = [(where, *found[field]) for where, found in rows if field in found]
        strange = [(where, column, cell) for where, column, cell in cells if not _can_be_a_label(cell)]
        if cells and not strange:
            return field
        if any(_can_be_a_label(cell) and _word(cell) not in ("", "[]") for _, _, cell in cells):
            where, column, cell = strange[0]
            raise TwoReadings(
                f"{_not_understood(_word(cell), where)} If the column {column!r} says nothing about hallucination, "
                f"give --field {field}= with nothing after it."
            )
    return None


def why_no_labels(rows: Sequence[tuple[str, Found]]) -> str:
    """The message about the first cell that stands where a label might, and is none."""
    cells = ((where, found[field][1]) for where, found in rows for field in LABEL_FIELDS if field in found)
    return next((_not_understood(_word(cell), where) for where, cell in cells if not _can_be_a_label(cell)), "")


def judges_a_response(column: str, cell: Any) -> bool:
    """Whether it is plainly a label of hallucination, by its column's name or by its own word."""
    field = label_field_called(column)
    return field is not None and (_word(cell) in _VERDICTS or (field != "label" and _word(cell) in _FLAGS))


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
        raise InterpError(_not_understood(word, where))
    return Label(_VERDICTS[word]) if word else None


def _word(cell: Any) -> str:
    value = plain(cell)
    return "" if value is None else str(value).strip().casefold().removesuffix(".0")


def _can_be_a_label(cell: Any) -> bool:
    value = parsed_or_as_it_is(cell)
    if isinstance(value, list):  # of spans, and not of tags
        return all(isinstance(plain(item), Mapping | list) for item in value)
    return _word(cell) in ("", *_FLAGS, *_VERDICTS)


def _not_understood(word: str, where: str) -> str:
    return (
        f"{where}: the label {word[:40]!r} is not understood. Write hallucinated or faithful; FAIL or PASS; "
        "1, true or yes and 0, false or no; or a list of spans with start and end."
    )


def _true_is_hallucinated(field: str, column: str, notes: Notes) -> bool:
    """`--field label=COLUMN` has always meant that 1 is hallucinated. A name that says otherwise is not overruled."""
    if field != "label":
        return field == "hallucinated"
    if known := label_field_called(column):
        return known != "faithful"
    key = column_key(column)
    choice = (
        f"Say --field hallucinated={column} if true marks a hallucinated response, "
        f"or --field faithful={column} if it marks a faithful one"
    )
    if _SOUNDS_GOOD.search(re.sub(r"(?:un|in)(?:supported|faithful|grounded|correct|consistent)", "", key)):
        raise TwoReadings(f"The column {column!r} may be true for good responses or for bad ones. {choice}.")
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
