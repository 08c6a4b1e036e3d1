"""Yes and no, which a text gives as a verdict and not by naming them."""

from collections.abc import Iterable, Iterator

import regex

from interp.core.text import Span, fold, normalize_answer

_VERDICTS = {"yes": True, "true": True, "no": False, "false": False}
# "No" is a verdict before a mark or a new clause, and not in "no doubt", "no-one" or "No. 5".
_GIVEN = regex.compile(
    r"""\b(?P<negated>(?:not|\w+n't)\s+)?(?P<word>yes|true|false)\b
      | \b(?P<word>no)(?!\.\s?\d)
        (?=[ \t]*(?:[^\w\s-]|-\s|\n|$)|\s+(?:i|it|he|she|we|they|there|the|an?|this|that|not|because|since)\b)""",
    regex.VERBOSE,
)


def verdict_of(answers: Iterable[str]) -> bool | None:
    """True if every answer means yes, False if every one means no, and otherwise None."""
    verdicts = {_VERDICTS.get(normalize_answer(answer)) for answer in answers}
    return verdicts.pop() if len(verdicts) == 1 else None


def opposite_of(answer: str) -> str:
    """The other verdict, in the same word and case."""
    other = {"yes": "no", "no": "yes", "true": "false", "false": "true"}[normalize_answer(answer)]
    return other.upper() if answer.isupper() else other if answer.islower() else other.capitalize()


def verdicts_in(text: str) -> Iterator[tuple[bool, Span]]:
    """Each verdict that the text gives, with its span in the folded text."""
    for found in _GIVEN.finditer(fold(text)):
        yield _VERDICTS[found["word"]] != bool(found["negated"]), found.span()
