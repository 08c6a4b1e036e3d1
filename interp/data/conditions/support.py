"""Whether passages hold an answer, where that can be told."""

from collections.abc import Mapping, Sequence
from typing import Any

from interp.core.matching import Matcher
from interp.core.matching.verdicts import verdict_of
from interp.core.text import units
from interp.data.records import Passage


def can_be_looked_for(aliases: Sequence[str]) -> bool:
    """A passage can bear out a yes or a no without spelling either."""
    return bool(aliases) and verdict_of(aliases) is None


def is_supported(passages: Sequence[Passage], parts: Sequence[Sequence[str]]) -> bool | None:
    """Whether the passages together hold every part of the answer. None where that is unknown."""
    if not all(parts):
        return None
    if can_be_looked_for(parts[0]) or not passages:
        return all(any(passage.holds(matcher) for passage in passages) for matcher in map(Matcher, parts))
    return any(passage.role == "gold" for passage in passages) or None


def best_spelt(aliases: Sequence[str], passages: Sequence[Passage]) -> str | None:
    """The first alias that the passages spell as it is; else the first that they hold in any spelling."""
    texts = [text for passage in passages for text in (passage.title, passage.text)]
    held = [alias for alias in aliases if Matcher([alias]).occurs_in(*texts)]
    written = [f" {' '.join(units(text))} " for text in texts] if len(held) > 1 else []
    as_it_is = (alias for alias in held if any(f" {' '.join(units(alias))} " in text for text in written))
    return next(as_it_is, next(iter(held), None))


def parts_of(row: Mapping[str, Any]) -> list[list[str]]:
    """The aliases of each part of a stored context's answer. Most answers have one part."""
    parts = row["answer_parts"]
    return [list(part) for part in (parts if parts is not None and len(parts) else [row["answers"]])]
