"""CSV and TSV, with whichever separator makes a header."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from interp.core.errors import InterpError
from interp.data.formats import table
from interp.data.formats.record import MAX_RECORD_BYTES, Expected, Record, over_limit, too_large

_SEPARATORS = "\t,;|"
_EXCEL_HINT = re.compile(r"sep=(.)\s*$", re.IGNORECASE)


def records(chunks: Iterator[str], name: str, expected: Expected) -> Iterator[Record]:
    remaining = lines(chunks, name)
    top = list(islice(remaining, table.ROWS_SEARCHED))
    if top and (hint := _EXCEL_HINT.match(top[0])):
        separator, top[0] = hint[1], "\n"
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(top, candidate, expected))
    return table.records(_rows(chain(top, remaining), separator, name), expected)


def lines(chunks: Iterator[str], name: str) -> Iterator[str]:
    """Each ends in a newline. One that is longer than a record may be is refused before it is whole."""
    rest, count = "", 0
    for chunk in chunks:
        *whole, rest = (rest + chunk).split("\n")
        for line in whole:
            yield line.lstrip("\ufeff") + "\n"
        count += len(whole)
        if len(rest) > MAX_RECORD_BYTES:
            raise too_large(f"{name}, line {count + 1}")
    if rest:
        yield rest + "\n"


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """The limit on a cell's size is one for the whole process, so it is raised only while a row is read."""
    limit = csv.field_size_limit(2 * MAX_RECORD_BYTES)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(limit)


def _fit(top: list[str], separator: str, expected: Expected) -> tuple[int, bool, int]:
    rows = []
    for line in top:
        reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            rows.append([cell.strip() for cell in _next_row(reader) or ()])
    names = max((table.known_names(cells, expected) for cells in rows if len(cells) > 1), default=0)
    return (names if names > 1 else 0, any(map(table.is_dpr_row, rows)), next((len(row) for row in rows if row), 0))


def _rows(source: Iterator[str], separator: str, name: str) -> Iterator[table.Row]:
    number, width = 1, 0
    taken: list[str] = []

    def watched() -> Iterator[str]:
        size = 0
        for line in source:
            size = len(line) + (size if taken else 0)
            if size > MAX_RECORD_BYTES or over_limit(line):
                raise too_large(f"{name}, line {number}")
            taken.append(line)
            yield line

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        where = f"{name}, line {number}"
        try:
            cells = _next_row(reader)
        except csv.Error as error:
            # Many TSV writers quote nothing, so a cell may simply begin with a quotation.
            if not (separator == "\t" and len(taken) == 1 and taken[0].count('"') % 2 == 0):
                raise _bad_quotes(where) from error
            cells = taken[0].split("\t")
        if cells is None:
            return
        if separator == "\t" and len(taken) > 1 and width > 1 and all(line.count("\t") == width - 1 for line in taken):
            raise _bad_quotes(where)  # a stray quote has swallowed whole rows
        yield where, [cell.strip() for cell in cells]
        number, width = number + len(taken), len(cells) or width
        taken.clear()


def _bad_quotes(where: str) -> InterpError:
    return InterpError(
        f"{where}: a quote opens a cell and does not close at the cell's end. "
        'Put the whole cell in quotes, and double ("") each quote inside it.'
    )
