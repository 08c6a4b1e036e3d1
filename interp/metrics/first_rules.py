"""Scoring rules 1, those of the first release. They are kept so that its runs still show the scores that they had."""

import re
from collections.abc import Sequence

from interp.metrics.published import is_only, plain_containment
from interp.text import fold, normalize_answer, units

_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|Sr|No|vs))(?<!\bMrs)[.!?][\"'”’)*]*(?=\s+[^a-z\s]|\s*$)|\n"
)

is_correct = plain_containment


def mentions(text: str, aliases: Sequence[str]) -> bool:
    """Whether an alias occurs as whole words with the same punctuation, whatever the case, accents and spacing."""
    searched = f" {' '.join(units(text))} "
    return any(f" {' '.join(units(alias))} " in searched for alias in aliases if normalize_answer(fold(alias)))


def concludes_with(conclusion: str, aliases: Sequence[str]) -> bool:
    return mentions(conclusion, aliases) or any(is_only(conclusion, alias) for alias in aliases)


def sentences(text: str) -> list[str]:
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    pieces = (text[start:end].strip() for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return [piece for piece in pieces if piece]


def whole_sentences(text: str) -> str:
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    return text[: ends[-1]].strip() if ends else text
