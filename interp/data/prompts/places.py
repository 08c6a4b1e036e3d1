"""Where in a prompt something is read or changed: at a named span, at positions, or where a function says."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from interp.core.errors import InterpError
from interp.core.extensions import blaming
from interp.core.text import Span

LAST = "last"
ANSWER = "answer"
ALL = "all"
# In the order of a usual prompt. The text of an earlier stage is a span too, by that stage's name.
SPAN_NAMES = ("instruction", "passages", "mentions", "question", "cue", LAST, ANSWER, ALL)


class PromptView:
    """What the function of a `Site` is given. A `Capture` has these attributes too.

    Attributes:
        prompt_ids: The prompt's token ids.
        spans: By name, a list of `[start, end)` in `prompt_ids`.
    """

    def __init__(self, prompt_ids: Sequence[int], spans: Mapping[str, list[Span]], tokenizer: Any) -> None:
        self.prompt_ids = list(prompt_ids)
        self.spans = dict(spans)
        self._tokenizer = tokenizer

    @cached_property
    def tokens(self) -> list[str]:
        """The text of each of `prompt_ids`."""
        return token_texts(self._tokenizer, self.prompt_ids)


At = str | tuple[int, ...] | Callable[[PromptView], Any]


@dataclass(frozen=True)
class Place:
    """Where one intervention acts. `row_count` is that of its tensor, if it has a row for each position."""

    at: At
    row_count: int | None = None


@dataclass(frozen=True)
class Placed:
    """A `Place` in one prompt: these positions, in the order of its tensor's rows, and all from `onward_from` on."""

    positions: tuple[int, ...] = ()
    onward_from: int | None = None

    @property
    def starts(self) -> set[tuple[int, int | None]]:
        """Two prompts are changed alike up to the first of these that only one has. Each is a position and its row."""
        onward = [] if self.onward_from is None else [(self.onward_from, None)]
        return {*((position, row) for row, position in enumerate(self.positions)), *onward}


def placed_in(view: PromptView, place: Place) -> Placed:
    """Rows for `answer` or `all` begin where that span does, and may go on into the target."""
    positions = positions_at(place.at, view)
    goes_on = place.at in (ANSWER, ALL)
    if place.row_count is None:
        return Placed(onward_from=positions[0]) if goes_on else Placed(tuple(positions))
    if goes_on and place.row_count >= len(positions):
        return Placed(tuple(range(positions[0], positions[0] + place.row_count)))
    if place.row_count != len(positions):
        raise wrong_row_count(place, len(positions))
    return Placed(tuple(positions))


def wrong_row_count(place: Place, positions: int) -> InterpError:
    return InterpError(
        f"The tensor has {place.row_count:,} rows, and at={spelt(place.at)} has {positions:,} positions in a prompt. "
        "Give one vector, or a row for each position."
    )


def positions_at(at: At, view: PromptView) -> list[int]:
    """Those in the prompt. A span that it lacks has none."""
    if isinstance(at, str):
        return positions_in(view.spans.get(at, ()))
    if callable(at):
        with blaming(f"The function {spelt(at)} of a site"):
            at = whole_numbers(at(view), f"The function {spelt(at)} must return")
    length = len(view.prompt_ids)
    for position in at:
        if not -length <= position < length:
            raise InterpError(f"A prompt of {length:,} tokens has no position {position}. Give another at=.")
    positions = [position % length for position in at]
    if len(set(positions)) < len(positions):
        raise InterpError("A site names a position twice. Name each once.")
    return positions


def token_texts(tokenizer: Any, ids: Iterable[int]) -> list[str]:
    return [tokenizer.decode([id_], clean_up_tokenization_spaces=False) for id_ in ids]


def positions_in(spans: Iterable[Span]) -> list[int]:
    return sorted({position for span in spans for position in range(*span)})


def whole_numbers(given: Any, demand: str) -> tuple[int, ...]:
    """One or several, also as an array or a tensor. `demand` begins the message for anything else."""
    given = given.tolist() if hasattr(given, "tolist") else given
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(hasattr(item, "__index__") and not isinstance(item, bool) for item in items):
        raise InterpError(f"{demand} a whole number, or a list of them; not {given!r:.60}.")
    return tuple(map(operator.index, items))


def spelt(at: At) -> str:
    if isinstance(at, str):
        return repr(at)
    if callable(at):
        return getattr(at, "__name__", type(at).__name__)
    return f"[{', '.join(map(str, at[:8]))}{', ...' if at[8:] else ''}]"


def spans_between(whole: Span, parts: Iterable[Span]) -> tuple[Span, ...]:
    """What is left of `whole` without the parts."""
    start, end = whole
    left = []
    for first, stop in sorted(part for part in parts if part[0] < part[1]):
        left.append((start, min(first, end)))
        start = max(start, stop)
    return tuple((first, stop) for first, stop in (*left, (start, end)) if first < stop)
