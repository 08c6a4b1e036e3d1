"""`Matcher`: the mentions of an answer in a text."""

from collections.abc import Iterable
from functools import lru_cache

from interp.core.matching.markers import markers_in, outside_markers
from interp.core.matching.pattern import Pattern
from interp.core.matching.searchable import searchable
from interp.core.matching.spellings import spellings_of
from interp.core.matching.verdicts import verdict_of, verdicts_in
from interp.core.text import Span, fold, normalize_answer


class Matcher:
    """Finds any spelling of some aliases as whole words and whole numbers. docs/answers.md has the rules.

    An alias whose normal form is empty (`*`, `A`, `the`) matches nothing.

    Attributes:
        verdict: True or False if the answer is yes or no, and otherwise None.
    """

    def __init__(self, aliases: Iterable[str]) -> None:
        self._aliases = tuple(dict.fromkeys(aliases))
        self.verdict = _verdict_of(self._aliases)

    def occurs_in(self, *texts: str) -> bool:
        return any(_mentions(self._aliases, text) for text in texts)

    def spans(self, text: str) -> list[Span]:
        """The `[start, end)` of each mention in `text`, in order. Mentions that overlap become one."""
        return list(_mentions(self._aliases, text))


@lru_cache(maxsize=256)
def _mentions(aliases: tuple[str, ...], text: str) -> tuple[Span, ...]:
    """Every condition of an example asks this about the same passages."""
    prepared = searchable(text)
    if (wanted := _verdict_of(aliases)) is None:
        found = {span for pattern in _patterns_of(aliases) for span in pattern.spans(prepared)}
    else:
        found = {prepared.unfolded(span) for verdict, span in verdicts_in(text) if verdict == wanted}
    if found and not any(markers_in(alias) for alias in aliases):
        found = outside_markers(found, text)
    merged: list[Span] = []
    for start, end in sorted(found):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)


_verdict_of = lru_cache(maxsize=256)(verdict_of)


@lru_cache(maxsize=256)
def _patterns_of(aliases: tuple[str, ...]) -> list[Pattern]:
    spellings = dict.fromkeys(spelling for alias in aliases for spelling in spellings_of(alias))
    return [Pattern(spelling) for spelling in spellings if normalize_answer(fold(spelling.text))]
