"""Replacing mentions in passages, and recording where."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from interp.data.records import Example, Passage
from interp.text import Matcher, Span

_FIELDS = ("title", "text")


@dataclass(frozen=True)
class Edit:
    """`replacement` stands at `[start, end)` of the edited passage's `field`, in place of `original`."""

    passage: int
    field: str
    start: int
    end: int
    original: str
    replacement: str


def replace_spans(text: str, spans: Sequence[Span], replacement: str) -> str:
    for start, end in reversed(spans):
        text = text[:start] + replacement + text[end:]
    return text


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
    changes = []
    for operation, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old, new, autojunk=False
    ).get_opcodes():
        if operation != "equal":
            start = len("".join(old[:old_start]))
            was = "".join(old[old_start:old_end])
            now = "".join(new[new_start:new_end])
            if was[-1:] == now[-1:] == " ":
                was = was[:-1]
                now = now[:-1]
            changes.append(((start, start + len(was)), now))
    return changes
