"""Replacing mentions in passages, and recording where."""

import re
from collections.abc import Sequence
from itertools import accumulate

from rapidfuzz.distance import Indel, Postfix, Prefix

from interp.core.matching import Matcher
from interp.core.text import Span
from interp.data.records import Edit, Example, Passage

_FIELDS = ("title", "text")
_MOST_WORDS_COMPARED = 10_000  # the work grows with the square of this


def replace_spans(text: str, spans: Sequence[Span], replacement: str) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return replacement.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def edit_passage(passage: Passage, matcher: Matcher, replacement: str) -> Passage:
    title, text = (replace_spans(part, matcher.spans(part), replacement) for part in (passage.title, passage.text))
    return Passage(title, text, passage.role)


def leaves_no_alias(example: Example, substitute: str) -> bool:
    """A substitute can join its neighbours to spell an alias anew: `John` before `Smith`."""
    matcher = Matcher(example.answers)
    return not any(edit_passage(passage, matcher, substitute).holds(matcher) for passage in example.passages)


def edits_between(
    clean: Sequence[Passage], edited: Sequence[Passage], matcher: Matcher, replacement: str | None
) -> tuple[Edit, ...]:
    """The matcher's spans where they account for the difference; else, as for a person's edits, a word diff."""
    edits = []
    for index, pair in enumerate(zip(clean, edited, strict=True)):
        for field in _FIELDS:
            before, after = (getattr(passage, field) for passage in pair)
            if before == after:
                continue
            spans = matcher.spans(before)
            if replacement and replace_spans(before, spans, replacement) == after:
                changes = [(span, replacement) for span in spans]
            else:
                changes = _word_diff(before, after)
            shift = 0
            for (start, end), new in changes:
                edits.append(Edit(index, field, start + shift, start + shift + len(new), before[start:end], new))
                shift += len(new) - (end - start)
    return tuple(edits)


def _word_diff(before: str, after: str) -> list[tuple[Span, str]]:
    old, new = (re.findall(r"\w+\s*|\W", text) for text in (before, after))
    old_starts = list(accumulate(map(len, old), initial=0))
    changes = []
    for (old_start, old_end), (new_start, new_end) in _differing_stretches(old, new):
        was = "".join(old[old_start:old_end])
        now = "".join(new[new_start:new_end])
        if was[-1:] == now[-1:] == " ":
            was = was[:-1]
            now = now[:-1]
        changes.append(((old_starts[old_start], old_starts[old_start] + len(was)), now))
    return changes


def _differing_stretches(old: list[str], new: list[str]) -> list[tuple[Span, Span]]:
    """In words. Between two very long texts, all from the first difference to the last is one stretch."""
    if max(len(old), len(new)) > _MOST_WORDS_COMPARED:
        start = Prefix.similarity(old, new)
        end = Postfix.similarity(old[start:], new[start:])
        return [((start, len(old) - end), (start, len(new) - end))]
    stretches = []
    old_end = new_end = 0
    for same in Indel.editops(old, new).as_matching_blocks():
        if (same.a, same.b) != (old_end, new_end):
            stretches.append(((old_end, same.a), (new_end, same.b)))
        old_end = same.a + same.size
        new_end = same.b + same.size
    return stretches
