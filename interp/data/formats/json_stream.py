"""JSON and JSON Lines, one record in memory at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from interp.core.errors import InterpError
from interp.data.formats.record import (
    MAX_RECORD_BYTES,
    WRAPPERS,
    Expected,
    Record,
    check_depth,
    over_limit,
    too_deep,
    too_large,
)

_START = re.compile(r'\s*(?:\{|\[\s*(?:[\[{"\]\d]|$)|$)')
_AFTER_A_STRAY_LINE = re.compile(r'[^\t\n]{0,500}\n\s{0,9}(?:\[?\{"|[\[{]\r?\n)')  # so that the error names that line
_VISIBLE = re.compile(r"[^\s\ufeff]")
_TOO_LARGE = object()


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        repeated = [key for key, value in pairs if values[key] != value]
        if repeated:
            raise KeyError(repeated[0])
    return values


# Numbers keep their spelling (3.10 is not 3.1), except the ".0" that a float column gives to 1875.
class SpeltNumber(str):
    """A number of a JSON file as it is spelt, since an answer of 3.10 is not one of 3.1."""


DECODER = json.JSONDecoder(
    object_pairs_hook=_unique_keys,
    parse_int=SpeltNumber,
    parse_float=lambda spelt: SpeltNumber(spelt.removesuffix(".0")),
    parse_constant=lambda _: None,
)


def looks_like_json(head: str) -> bool:
    return bool(_START.match(head) or _AFTER_A_STRAY_LINE.match(head)) and not head.isspace()


class _Cursor:
    """A place in a stream of JSON text."""

    def __init__(self, chunks: Iterator[str], name: str) -> None:
        self._chunks, self._name = chunks, name
        self._text, self._at, self.line = "", 0, 1

    @property
    def where(self) -> str:
        return f"{self._name}, line {self.line}"

    def peek(self) -> str:
        """Move to the next visible character and return it; at the end, nothing."""
        while not (found := _VISIBLE.search(self._text, self._at)):
            self.skip(len(self._text) - self._at)
            if not self._read_more():
                return ""
        self.skip(found.start() - self._at)
        return found[0]

    def skip(self, count: int) -> None:
        self.line += self._text.count("\n", self._at, self._at + count)
        self._at += count

    def expect(self, marks: str) -> str:
        mark = self.peek()
        if not mark or mark not in marks:
            found = f"found {mark!r}" if mark else "the file ends"
            raise self._broken(self.line, f"expected {' or '.join(map(repr, marks))} but {found}")
        self.skip(1)
        return mark

    def look(self) -> tuple[Any, int]:
        """The next value, or `_TOO_LARGE`, and its length. The cursor stays before it."""
        self.peek()
        while True:
            start = self._at
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
                if unfinished and len(self._text) - self._at > MAX_RECORD_BYTES:
                    return _TOO_LARGE, 0
                if not (unfinished and self._read_more()):
                    raise self._syntax_error(error, start) from error
            except RecursionError:
                raise too_deep(self.where) from None
            except KeyError as error:
                raise InterpError(f"{self.where}: the key {error} has two values. Keep one.") from None
            else:
                length = end - self._at
                if over_limit(self._text[self._at : end]):
                    return _TOO_LARGE, 0
                if len(self._text) - end > 2 or not self._read_more():  # a number may go on in the next chunk
                    return value, length

    def take(self) -> Any:
        value, length = self.look()
        if value is _TOO_LARGE:
            raise too_large(self.where)
        check_depth(value, self.where)
        self.skip(length)
        return value

    def each(self, closing: str) -> Iterator[int]:
        """Step through an array or object, whose members the caller reads."""
        self.skip(1)
        if self.peek() == closing:
            self.skip(1)
            return
        number = 1
        yield number
        while self.expect("," + closing) == ",":
            number += 1
            self.peek()
            yield number

    def _read_more(self) -> bool:
        pieces = [self._text[self._at :]]
        while sum(map(len, pieces)) <= 2 * len(pieces[0]) and (chunk := next(self._chunks, None)) is not None:
            pieces.append(chunk)
        self._text, self._at = "".join(pieces), 0
        return len(pieces) > 1

    def _syntax_error(self, error: json.JSONDecodeError, start: int) -> InterpError:
        line = self.line + error.doc.count("\n", start, error.pos)
        begun = f" in the record that begins on line {self.line}" if line != self.line else ""
        return self._broken(line, error.msg.removesuffix(" at").removesuffix(" starting").lower() + begun)

    def _broken(self, line: int, cause: str) -> InterpError:
        return InterpError(f"{self._name}, line {line}: not valid JSON ({cause}). Mend or remove that record.")


def records(chunks: Iterator[str], name: str, expected: Expected) -> Iterator[Record]:
    cursor = _Cursor(chunks, name)
    if cursor.peek() == "{":
        first, _ = cursor.look()
        if first is _TOO_LARGE or _holds_records(first, expected):
            yield from _members(cursor, expected)
        elif _is_columns(first, expected):
            yield from _transposed(cursor.where, cursor.take())
    while mark := cursor.peek():
        if mark == "[":
            yield from _elements(cursor)
        else:
            yield _record(cursor.where, cursor.take())


def _record(where: str, value: Any) -> Record:
    if not isinstance(value, dict):
        raise InterpError(f'{where}: a record must be an object, such as {{"question": ...}}. Mend or remove it.')
    return Record(where, value)


def _elements(cursor: _Cursor) -> Iterator[Record]:
    for number in cursor.each("]"):
        yield _record(f"{cursor.where} (record {number})", cursor.take())


def _is_keyed_record(key: str, value: Any, expected: Expected) -> bool:
    return isinstance(value, dict) and not expected.knows(key) and sum(map(expected.knows, value)) > 1


def _holds_records(outer: dict[str, Any], expected: Expected) -> bool:
    """Whether this is `{"data": [records]}` or `{"id": record, ...}`, and not itself a record."""
    if sum(map(expected.knows, outer)) > 1:
        return False
    keyed = [_is_keyed_record(key, value, expected) for key, value in outer.items()]
    return (bool(keyed) and all(keyed)) or any(
        key.lower() in WRAPPERS and isinstance(value, list) and all(isinstance(item, dict) for item in value)
        for key, value in outer.items()
    )


def _members(cursor: _Cursor, expected: Expected) -> Iterator[Record]:
    start, wrapped, keyed = cursor.where, False, False
    for _ in cursor.each("}"):
        key = str(cursor.take())
        cursor.expect(":")
        if cursor.peek() == "[" and key.lower() in WRAPPERS and not keyed:
            wrapped = True
            yield from _elements(cursor)
            continue
        where, value = cursor.where, cursor.take()
        if not wrapped and (keyed or _is_keyed_record(key, value, expected)):
            keyed = True
            yield Record(where, {"id": key, **_record(where, value).values})
        elif value and isinstance(value, list | dict):
            expected.passed_over([key])
    if not (wrapped or keyed):
        raise too_large(start)


def _is_columns(value: dict[str, Any], expected: Expected) -> bool:
    """Whether this is one list per field, as RAGAS takes it, or one object per field, as pandas writes it."""
    items = (item for column in value.values() if isinstance(column, list) for item in column[:1])
    is_a_conversation = any(isinstance(item, dict) and item.keys() & {"role", "speaker", "from"} for item in items)
    return (
        any(map(expected.knows, value))
        and not is_a_conversation
        and (
            all(isinstance(column, list) for column in value.values())
            or all(isinstance(column, dict) and all(map(str.isdecimal, column)) for column in value.values())
        )
    )


def _transposed(where: str, columns: dict[str, Any]) -> Iterator[Record]:
    by_row = [column if isinstance(column, dict) else dict(enumerate(column)) for column in columns.values()]
    if any(column.keys() != by_row[0].keys() for column in by_row):
        raise InterpError(f"{where}: the columns differ in length. Give each one a value for every question.")
    for number, row in enumerate(by_row[0], 1):
        yield Record(f"{where} (record {number})", dict(zip(columns, (column[row] for column in by_row), strict=True)))
