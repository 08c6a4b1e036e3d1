"""Citation markers, such as `[2]` and `Document 2`. Their numbers point at passages, and are no answers."""

from bisect import bisect_right

import regex

from interp.core.text import Span

_NUMBER = r"\d{1,2}(?![\d%]|\.\d|,\d{3})"
_NUMBERS = rf"{_NUMBER}(?:(?:,? and | ?[,;–-] ?){_NUMBER}){{0,20}}"
_IN_BRACKETS = rf"\[\^?{_NUMBERS}\]|【{_NUMBERS}】"
_IN_WORDS = rf"\b(?:doc|document|passage|source)(?: ?#?{_NUMBER}|s {_NUMBERS})"
_MARKER = regex.compile(f"{_IN_BRACKETS}|{_IN_WORDS}", regex.IGNORECASE)


def markers_in(text: str) -> list[Span]:
    return [marker.span() for marker in _MARKER.finditer(text)]


def outside_markers(spans: set[Span], text: str) -> set[Span]:
    """Those spans of the text that are not just the numbers of a marker."""
    numeric = [span for span in spans if text[span[0]].isdecimal()]
    markers = markers_in(text) if numeric else []

    def is_inside(start: int, end: int) -> bool:
        place = bisect_right(markers, (start, len(text)))
        return place > 0 and end <= markers[place - 1][1]

    return spans - {span for span in numeric if is_inside(*span)}
