"""Claims that a record's yes-or-no fields do not bear out. One sentence often lists many, and entailment misses one."""

from collections.abc import Iterator, Sequence

import regex

from interp.citations.evidence.records import Field
from interp.citations.evidence.terms import terms_of

_CLAUSE_END = regex.compile(r";|\b(?:but|while|although|though|however|whereas)\b", regex.IGNORECASE)
_NEGATION = regex.compile(r"\b(?:no|not|nor|neither|without|cannot|lacks?|lacking)\b|n['’]t\b", regex.IGNORECASE)
# It denies what stands before it: "Parking is not available."
_UNAVAILABLE = regex.compile(r"\bunavailable\b|(?:\bnot|n['’]t) (?:\w+ )?(?:available|\w+ed)\b", regex.IGNORECASE)
_NAME = regex.compile(r"(?<=\w )\p{Lu}\p{Ll}+\b(?!-)")  # the "Street" of an address is no street parking
_NO = ("no", "none", "false")


def clashes(claim: str, fields: Sequence[Field]) -> tuple[int, int]:
    """How many fields it names with the opposite of their value, and how many although they have none."""
    denied = 0
    unknown = 0
    for text, is_affirmed in _parts(claim) if fields else ():
        named = {*terms_of(text), *terms_of(text.replace("-", ""))}
        for field in fields:
            if not (field.key_terms and named.issuperset(field.key_terms)):
                continue
            if field.value is None:
                unknown += 1
            elif field.value is True:
                denied += not is_affirmed
            elif field.value is False or (field.is_text and field.value.lower() in _NO):
                denied += is_affirmed
    return denied, unknown


def _parts(claim: str) -> Iterator[tuple[str, bool]]:
    """Each stretch of it, and whether what it names is affirmed."""
    for clause in _CLAUSE_END.split(_NAME.sub("", claim)):
        if _UNAVAILABLE.search(clause):
            yield clause, False
            continue
        before, *after = _NEGATION.split(clause)
        yield before, True
        yield " ".join(after), False
