"""Which tokens of which prompts a pass is fed, for the interventions that act at some positions only."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from interp.data.prompts.places import Placed

PADDING = -1


class Fed(NamedTuple):
    """The tokens of one prompt, and of what follows it, in a pass's `[row, column]`.

    Attributes:
        placed: Where each intervention acts in that prompt.
        row: Its row.
        first_column: The column of its first token.
        positions: The position of that token and of each later one in its own sequence, or `PADDING`.
    """

    placed: Sequence[Placed]
    row: int
    first_column: int
    positions: Sequence[int]


class Targets(NamedTuple):
    """The tokens that one intervention changes, and the row of its tensor that each takes."""

    rows: list[int]
    columns: list[int]
    value_rows: list[int]


Feeding = Callable[[int], Sequence[Fed]]  # from the number of a pass's columns
_feeding = ContextVar[Feeding | None]("feeding", default=None)


@contextmanager
def feeding(fed: Feeding) -> Iterator[None]:
    """Around interp's own passes."""
    token = _feeding.set(fed)
    try:
        yield
    finally:
        _feeding.reset(token)


def fed_by_interp(width: int) -> Sequence[Fed]:
    fed = _feeding.get()
    return fed(width) if fed else ()


def targets_among(fed: Iterable[Fed], number: int) -> Targets:
    targets = Targets([], [], [])
    for one in fed:
        if not one.placed:  # an earlier stage's prompt, or a prefix that many prompts share
            continue
        placed = one.placed[number]
        value_rows = {position: row for row, position in enumerate(placed.positions)}
        for column, position in enumerate(one.positions, one.first_column):
            if position in value_rows or (placed.onward_from is not None and position >= placed.onward_from):
                targets.rows.append(one.row)
                targets.columns.append(column)
                targets.value_rows.append(value_rows.get(position, 0))
    return targets
