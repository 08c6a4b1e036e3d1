"""The value of a number that is written in English words, or in digits with a word such as `million`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_UNIT_ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth""".split()

_CARDINALS = {word: value for value, word in enumerate(_UNITS)}
_CARDINALS |= {word: 20 + 10 * place for place, word in enumerate(_TENS)}
_ORDINALS = {word: value for value, word in enumerate(_UNIT_ORDINALS)}
_ORDINALS |= {word.removesuffix("y") + "ieth": _CARDINALS[word] for word in _TENS}
_BELOW_A_HUNDRED = _CARDINALS | _ORDINALS

SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
NUMBER_WORDS = frozenset(_BELOW_A_HUNDRED) | frozenset(SCALES)
LONGEST_PHRASE = 24  # words


class Number(NamedTuple):
    value: Decimal
    length: int  # in words
    is_ordinal: bool = False


def scaled(value: Decimal, following: Sequence[str]) -> Number:
    """The value of digits with the words after them, as in `1.5 million`."""
    length = 1
    previous = 1
    for word in following:
        if SCALES.get(word, 0) <= previous:
            break
        previous = SCALES[word]
        value *= previous
        length += 1
    return Number(value, length)


def spelt_out(words: Sequence[str]) -> Number:
    """The longest number at the start of `words`, whose first is one of `NUMBER_WORDS`."""
    finished = 0  # the thousands, millions and so on that have been read
    group = 0
    length = 0
    while length < len(words) and _continues(words, length, group, finished):
        word = words[length]
        length += 1
        if word in _BELOW_A_HUNDRED:
            group += _BELOW_A_HUNDRED[word]
        elif SCALES.get(word, 0) >= 1000:
            finished += (group or 1) * SCALES[word]
            group = 0
        elif word in SCALES:
            group = (group or 1) * SCALES[word]
        if word in _ORDINALS:
            return Number(Decimal(finished + group), length, is_ordinal=True)
    return Number(Decimal(finished + group), length)


def _continues(words: Sequence[str], place: int, group: int, finished: int) -> bool:
    """Whether the word at `place` belongs to the number that the words before it have begun."""
    if place == 0:
        return True
    word = words[place]
    previous = words[place - 1]
    if previous == "dozen":
        return False
    if word == "and":
        following = words[place + 1 : place + 3]
        # "One hundred and two hundred" is two numbers.
        return previous in SCALES and bool(following) and following[0] in _BELOW_A_HUNDRED and previous not in following
    if word in _BELOW_A_HUNDRED:
        return previous in SCALES or previous == "and" or (previous in _TENS and 0 < _BELOW_A_HUNDRED[word] < 10)
    if SCALES.get(word, 0) >= 1000:
        return group > 0 and not 0 < finished < SCALES[word] * 1000
    return word in SCALES and 0 < group < 100
