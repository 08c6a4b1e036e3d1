"""From rows of cells to records: finding the header, and holding each row to it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

from interp.core.errors import InterpError
from interp.data.formats.record import Expected, Record

Row = tuple[str, Sequence[Any]]  # where it is, and its cells

ROWS_SEARCHED = 50
_DPR_COLUMNS = ["question", "answers"]


def known_names(cells: Sequence[Any], expected: Expected) -> int:
    return sum(isinstance(cell, str) and len(cell) < 200 and expected.knows(cell) for cell in cells)


def is_dpr_row(cells: Sequence[Any]) -> bool:
    """DPR's question files have no header: a question, then a list of answers."""
    return len(cells) == 2 and str(cells[1]).strip().startswith(("['", '["')) and str(cells[1]).rstrip().endswith("]")


def _filled(cells: Sequence[Any]) -> int:
    return sum(cell not in (None, "") for cell in cells)


def records(rows: Iterable[Row], expected: Expected, *, pad: bool = False) -> Iterator[Record]:
    """`pad` is for formats that leave out the empty cells at the end of a row."""
    remaining = (row for row in rows if _filled(row[1]))
    top: list[Row] = []
    for row in islice(remaining, ROWS_SEARCHED):
        top.append(row)
        if known_names(row[1], expected) > 1:
            break
    if not top:
        return
    header, body = _split_at_header(top, expected)
    width = _named_width(header)
    for where, cells in chain(body, remaining):
        if list(cells[: len(header)]) == header:  # files joined end to end repeat it
            continue
        if _filled(cells[len(header) :]) or (len(cells) < width and not pad):
            raise InterpError(
                f"{where}: {len(cells)} cells, but the header has {len(header)}. "
                "Put quotes around any cell that holds the separator, and remove lines that are not data."
            )
        yield Record(where, _named(header, cells))


def _named(header: list[str], cells: Sequence[Any]) -> dict[str, Any]:
    """A filled cell under no heading gets a name, so that it can be reported as unused."""
    padded = enumerate(zip(header, chain(cells, repeat(None)), strict=False), 1)
    return {name or f"column {number}": cell for number, (name, cell) in padded if name or cell not in (None, "")}


def _named_width(header: list[str]) -> int:
    return max(index + 1 for index, name in enumerate(header) if name)


def _may_be_a_header(cells: Sequence[Any], expected: Expected) -> bool:
    """pandas leaves the heading of its index empty, which may leave just one name."""
    return _filled(cells) > 1 or (len(cells) == 2 and not cells[0] and known_names(cells, expected) == 1)


def _split_at_header(top: list[Row], expected: Expected) -> tuple[list[str], list[Row]]:
    scores = [(known_names(cells, expected) > 1, _may_be_a_header(cells, expected)) for _, cells in top]
    index = scores.index(max(scores))
    where, cells = top[index]
    if not known_names(cells, expected) and is_dpr_row(cells):
        return _DPR_COLUMNS, top[index:]
    header = ["" if cell is None else str(cell).strip() for cell in cells]
    for above, title in top[:index]:
        if _filled(title) >= _filled(header) > 2:
            raise InterpError(f"{above}: a full row stands above the header. Move it below, or remove it.")
    for name, count in Counter(header).items():
        if count > 1 and expected.knows(name):
            raise InterpError(f"{where}: two columns are called {name!r}. Rename one.")
    return header, top[index + 1 :]
