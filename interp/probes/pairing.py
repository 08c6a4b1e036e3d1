"""Lining up two prompts that an edit has made unequal, token by token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Indel

from interp.data.prompts.places import ALL, ANSWER, positions_in
from interp.data.prompts.tokens import Prompt

EDITS = "edits"  # beside a prompt's named spans: wherever the two prompts differ
_MENTION = -1  # stands for all the tokens of a mention, so that the true answer lines up with the false one


class Pair(NamedTuple):
    """A position of the prompt that values are taken from, and the one of the other prompt that gets them."""

    source: int
    destination: int
    is_edit: bool = False


@dataclass(frozen=True)
class PatchedRows:
    """The positions of one span that are patched.

    Attributes:
        pairs: Those before the prompts' last tokens.
        read_rows: How many of the positions that predict a target, from the prompt's last token on. None is all.
    """

    pairs: tuple[Pair, ...] = ()
    read_rows: int | None = None


def paired_positions(source: Prompt, destination: Prompt, *, is_raw: bool = False) -> list[Pair]:
    """All but the last tokens, which always pair.

    Tokens outside the edits pair one to one, and so do those of an edit that keeps its length. Of any other edit only
    the last tokens pair. Raw prompts of one length pair by position, since their author may have swapped words.
    """
    if is_raw and len(source.ids) == len(destination.ids):
        return [Pair(at, at, source.ids[at] != destination.ids[at]) for at in range(len(source.ids) - 1)]
    pairs = []
    for own, other in _stretches(_units(source), _units(destination)):
        is_edit = [source.ids[at] for at in own] != [destination.ids[at] for at in other]
        both = zip(own, other, strict=True) if len(own) == len(other) else zip(own[-1:], other[-1:], strict=False)
        pairs += [Pair(*positions, is_edit) for positions in both]
    return pairs


def rows_at(span: str, pairs: Sequence[Pair], source: Prompt, destination: Prompt) -> PatchedRows | None:
    """None if the destination lacks the span. Where both prompts still agree, a patch would change nothing."""
    last = len(destination.ids) - 1
    if span == EDITS:
        positions = {pair.destination for pair in pairs if pair.is_edit}
        positions |= {last} if source.ids[-1] != destination.ids[-1] else set()
    else:
        positions = set(positions_in(destination.named_spans().get(span, ())))
    if not positions:
        return None
    alike = source.in_common(destination)
    # Whether a pair is an edit is dropped, so that two spans with the same positions are equal.
    kept = tuple(Pair(*pair[:2]) for pair in pairs if pair.destination in positions and max(pair[:2]) >= alike)
    return PatchedRows(kept, None if span in (ANSWER, ALL) else int(last in positions))


class _Unit(NamedTuple):
    symbol: int
    positions: list[int]


def _units(prompt: Prompt) -> list[_Unit]:
    """Each token but the last, with each mention as one."""
    mentions = set(positions_in(prompt.mention_spans))
    units = []
    for is_mention, run in groupby(range(len(prompt.ids) - 1), key=mentions.__contains__):
        positions = list(run)
        units += [_Unit(_MENTION, positions)] if is_mention else [_Unit(prompt.ids[at], [at]) for at in positions]
    return units


def _stretches(source: Sequence[_Unit], destination: Sequence[_Unit]) -> Iterator[tuple[list[int], list[int]]]:
    """The positions on each side: of every unit that both have, and of all that lies between two such."""
    opcodes = Indel.opcodes([unit.symbol for unit in source], [unit.symbol for unit in destination])
    for is_equal, run in groupby(opcodes, key=lambda opcode: opcode.tag == "equal"):
        steps = list(run)
        own = source[steps[0].src_start : steps[-1].src_end]
        other = destination[steps[0].dest_start : steps[-1].dest_end]
        if is_equal:
            yield from ((first.positions, second.positions) for first, second in zip(own, other, strict=True))
        else:
            yield [at for unit in own for at in unit.positions], [at for unit in other for at in unit.positions]
