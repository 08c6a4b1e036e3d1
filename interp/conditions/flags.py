"""Warnings about an edit: ways in which the true answer may still reach the model, or the edit go too far."""

import re
from collections.abc import Sequence

from interp.conditions.editing import Edit
from interp.conditions.substitutes.kinds import is_proper, kinds
from interp.data.records import Passage
from interp.text import Matcher

ANSWER_IN_QUESTION = "answer-in-question"
NAME_PART_SURVIVES = "name-part-survives"
INSIDE_LONGER_NUMBER = "inside-longer-number"


def edit_flags(passages: Sequence[Passage], edits: Sequence[Edit]) -> list[str]:
    edited = [passages[index] for index in {edit.passage for edit in edits}]
    parts = {_telling_part(edit.original, edit.replacement) for edit in edits} - {""}
    survives = any(
        text[start].isupper()
        for text in (text for passage in edited for text in (passage.title, passage.text))
        for start, _ in Matcher(parts).spans(text)
    )
    inside = any(_inside_number(getattr(passages[edit.passage], edit.field), edit) for edit in edits)
    return [flag for flag, raised in ((NAME_PART_SURVIVES, survives), (INSIDE_LONGER_NUMBER, inside)) if raised]


def _telling_part(name: str, replacement: str) -> str:
    """The surname; or, of `Pacific Ocean`, `Pacific`."""
    parts = name.replace(",", " ").split()
    if len(parts) < 2 or not is_proper(name) or re.search(r"\d", name):
        return ""
    generic = {"the", "jr", "sr"}.union(*(kind.heads for kind in kinds().values()))
    telling = [
        part for part in parts if len(part) > 2 and part[0].isupper() and part.lower().rstrip(".") not in generic
    ]
    return telling[-1] if telling and not Matcher(telling[-1:]).occurs_in(replacement) else ""


def _inside_number(text: str, edit: Edit) -> bool:
    """By the rule of whole words, `100` occurs in `100,000` and `5` in `2.5`."""
    return bool(
        (edit.original[-1:].isdigit() and re.match(r"[.,]\d", text[edit.end :]))
        or (edit.original[:1].isdigit() and re.search(r"\d[.,]$", text[: edit.start]))
    )
