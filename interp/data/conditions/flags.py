"""Warnings about a context: ways in which the true answer may still reach the model, or may fail to."""

import re
from collections.abc import Sequence

from interp.core.matching import Matcher
from interp.data.conditions.case import Case
from interp.data.conditions.names import ANSWER_IN_QUESTION, ANSWER_SURVIVES, NAME_PART_SURVIVES, SUPPORT_BELOW_TOP_K
from interp.data.conditions.substitutes.kinds import is_proper, kinds
from interp.data.records import Edit, Passage


def flags_of(
    case: Case, passages: Sequence[Passage], edits: Sequence[Edit], *, is_counterfactual: bool
) -> tuple[str, ...]:
    example = case.example
    may_survive = is_counterfactual and not case.sound_edit  # a sound edit has been checked for that
    edited = [passage for passage in passages if passage.role == "edited"] if may_survive else []
    raised = {
        ANSWER_IN_QUESTION: case.is_held_by(Passage("", example.question)),
        NAME_PART_SURVIVES: _name_part_survives(edited, edits),
        ANSWER_SURVIVES: any(map(case.is_held_by, edited)),
        SUPPORT_BELOW_TOP_K: bool(passages) and example.support_rank > len(example.passages),
    }
    return tuple(flag for flag, is_raised in raised.items() if is_raised)


def _name_part_survives(edited: Sequence[Passage], edits: Sequence[Edit]) -> bool:
    changes = {(edit.original, edit.replacement) for edit in edits if edited}
    parts = Matcher({_telling_part(*change) for change in changes} - {""})
    texts = (text for passage in edited for text in (passage.title, passage.text))
    return any(text[start].isupper() for text in texts for start, _ in parts.spans(text))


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
