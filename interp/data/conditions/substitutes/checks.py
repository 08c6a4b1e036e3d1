"""Whether a substitute is really another answer."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from interp.core.matching.tokens import tokens_of
from interp.core.scoring.answers import gives
from interp.core.text import fold, normalize_answer
from interp.data.conditions.substitutes.numbers import is_roman, value_of

SMALL_WORDS = frozenset("a an the of and or in on at to for by with from de la le du van von der".split())
_SAME_SPELLING = 0.88  # Moctezuma is Montezuma, but Austria is not Australia
_LONGEST_WORD = 60  # whose spellings are compared, which takes quadratic time
_INNER_MARK = re.compile(r"(?<=\d),(?=\d{3})|(?<=\b[a-z])\.(?=[a-z]\b)|'s\b")  # 1,234; U.S.A.; Ann's
_WORD = re.compile(r"\d+\.\d+|\b\d\d?-\d\d?\b|[^\W_]+")  # 2.5 and the score 3-2 are one word each


def is_another_answer(substitute: str, aliases: Sequence[str]) -> bool:
    """True if it neither equals nor contains an alias, and is no variant of one."""
    own = _essence(substitute)
    if not own or gives(substitute, aliases):
        return False
    return not any(_is_variant(own, _essence(alias)) for alias in aliases if not _has_another_value(substitute, alias))


def _has_another_value(substitute: str, alias: str) -> bool:
    """`-5` and `5 million` look like variants of `5`, and are not."""
    own, others = ({token.key for token in tokens_of(fold(text)) if token.is_number} for text in (substitute, alias))
    return bool(others and own - others and others - own)


def could_score_as_right(substitute: str, aliases: Sequence[str]) -> bool:
    """Plain containment matches inside words: it finds `5` in `15`, and `pol` in `police`."""
    normal = normalize_answer(fold(substitute))
    return any(alias and alias in normal for alias in (normalize_answer(fold(alias)) for alias in aliases))


def shares_a_word(substitute: str, aliases: Sequence[str]) -> bool:
    return not set(_essence(substitute)).isdisjoint(word for alias in aliases for word in _essence(alias))


def _essence(text: str) -> list[str]:
    """The words that matter, with numbers as digits and without plural endings."""
    spelt = _WORD.findall(_INNER_MARK.sub("", fold(text)))
    kept = [word for word in spelt if word not in SMALL_WORDS] or spelt
    return [str(value) if (value := value_of(word)) is not None else _singular(word) for word in kept]


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def _is_variant(own: list[str], alias: list[str]) -> bool:
    if not alias:
        return False
    own_letters, alias_letters = "".join(own), "".join(alias)
    if own_letters == alias_letters or set(own) <= set(alias) or (len(alias) > 1 and set(alias) <= set(own)):
        return True
    if _numbers(own) != _numbers(alias):  # Henry VII is not Henry VIII
        return False
    if own_letters == _initials(alias) or alias_letters == _initials(own) or _is_abbreviated(own, alias):
        return True
    return len(own) == len(alias) and all(map(_is_respelt, own, alias))


def _is_respelt(word: str, other: str) -> bool:
    # Romeo is not Rome.
    comparable = word[0] == other[0] and 4 < len(word) < _LONGEST_WORD and 4 < len(other) < _LONGEST_WORD
    return word == other or (comparable and SequenceMatcher(None, word, other).ratio() >= _SAME_SPELLING)


def _numbers(essence: list[str]) -> list[str]:
    return [word for word in essence if any(map(str.isdigit, word))] + [
        word for word in essence[1:][-1:] if is_roman(word)
    ]


def _initials(essence: list[str]) -> str:
    return "".join(word[0] for word in essence) if len(essence) > 1 else ""


def _is_abbreviated(own: list[str], alias: list[str]) -> bool:
    """`J. Kennedy` for `John Kennedy`, or `Sam Clemens` for `Samuel Clemens`."""
    if min(len(own), len(alias)) < 2 or own[-1] != alias[-1] or not (own[0] + alias[0]).isalpha():
        return False
    return own[0] != alias[0] and (own[0].startswith(alias[0]) or alias[0].startswith(own[0]))
