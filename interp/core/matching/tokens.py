"""A text as the words, numbers and symbols that the matcher compares. A number is one token, known by its value."""

from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

import regex

from interp.core.matching import number_words
from interp.core.text import LETTER

# A token's joint says what stands between it and the token before. It is a sum of these.
OPTIONAL = 1  # Other spellings have no break here: Spider-Man, O'Neil, U. S.
GLUED = 2  # No mention starts or ends here: 5th, B52, U.S.A., 5:30.
STOP = 4  # A sentence or a bracket ends here.

NUMBER_MARK = "\0"  # stands around a value, so that no value is found inside another

_TOKEN = regex.compile(
    rf"""(?P<word>[{LETTER}--\d]+)
       | (?P<dotted>\d+(?:\.\d+){{2,}})
       | (?P<comma_decimal>(?<!\d,)\d+,\d\d?(?!,?\d))
       | (?P<digits>
            (?: \d{{1,3}}(?:,\d{{2,3}}){{0,6}},\d{{3}}(?!\d)
              | \d{{1,3}}(?:\u202f\d{{3}})+(?!\d)
              | \d{{1,3}}(?:[ ]\d{{3}}){{0,3}}(?:[ ]?,)?[ ]0\d\d(?:[ ]\d{{3}}){{0,3}}(?!\d)
              | \d+
            )(?:\.\d+)?
          | (?<![\w.)\]])\.\d+(?!\.?\d)
         )
       | (?P<symbol>[[\p{{L}}\p{{M}}\p{{Sc}}\p{{Sm}}\p{{So}}%&\#]--[<>|~⁄™®©]])""",
    regex.V1 | regex.VERBOSE,
)
# A hyphen after a word, a number or a closing mark joins or spans. It is no minus sign.
_MINUS_SIGN = regex.compile(rf"(?<![{LETTER})\]%°.\-]|\d )-\Z", regex.V1)
_CODE = regex.compile(r"0\d\d+")  # 007 is not 7
_STOP_MARK = regex.compile(r"[.!?;|()\[\]{}。।]")
_SYMBOL_WORDS = {"%": "percent", "&": "and"}
_ORDINAL_ENDINGS = frozenset(("st", "nd", "rd", "th"))
_CONTRACTIONS = frozenset(("t", "d", "ll", "re", "ve", "m"))
_UNITS = frozenset("km cm mm nm kg mg g ml l ft lb lbs oz mph kph hz khz mhz ghz kb mb gb tb kw mw am pm bc ad".split())
_ABBREVIATIONS = frozenset(
    "mr mrs ms dr prof st mt ft jr sr vs inc co ltd bros jan feb mar apr jun jul aug sep sept oct nov dec".split()
)


class Token(NamedTuple):
    key: str
    start: int
    end: int
    joint: int = 0

    @property
    def is_number(self) -> bool:
        return self.key[0] == NUMBER_MARK

    @property
    def is_initial(self) -> bool:
        return len(self.key) == 1 and self.key.isascii() and self.key.isalpha()


def tokens_of(folded: str) -> Iterator[Token]:
    """The tokens of a folded text. Punctuation and `the` are left out, since spellings of one answer differ in them."""
    previous = None
    stop_before_the = 0
    for token in _with_values(folded):
        if previous:
            token = _joined(previous, token, folded[previous.end : token.start])
            if previous.is_number and token.is_number:
                yield from _mark_between(previous, token, folded)
        previous = token
        if token.key == "the":
            stop_before_the |= token.joint & STOP
        elif stop_before_the:
            yield token._replace(joint=token.joint | STOP)
            stop_before_the = 0
        else:
            yield token


def _with_values(folded: str) -> Iterator[Token]:
    found = _TOKEN.finditer(folded)
    ahead = deque(islice(found, number_words.LONGEST_PHRASE))
    while ahead:
        kind = ahead[0].lastgroup
        text = ahead[0][0]
        taken = 1
        if kind == "dotted":
            yield from _parts_of(ahead[0])
        elif kind in ("digits", "comma_decimal") or text in number_words.NUMBER_WORDS:
            number, taken = _number(ahead, folded)
            yield from number
        elif text in ("minus", "negative") and _is_signed_by_a_word(ahead, folded):
            number, taken = _number(deque(islice(ahead, 1, None)), folded, sign_start=ahead[0].start())
            taken += 1
            yield from number
        else:
            yield Token(_SYMBOL_WORDS.get(text, text), *ahead[0].span())
        for _ in range(taken):
            ahead.popleft()
        ahead.extend(islice(found, taken))


def _parts_of(dotted: regex.Match[str]) -> Iterator[Token]:
    """A version such as 3.10.2 stands only as a whole. The year of 18.05.2018 also stands alone."""
    start = dotted.start()
    parts = dotted[0].split(".")
    is_date = len(parts) == 3 and len(parts[2]) == 4 and int(parts[2]) < 2100
    for place, part in enumerate(parts):
        is_apart = place == 0 or (is_date and place == 2)
        yield Token(_key_of(Decimal(part)), start, start + len(part), 0 if is_apart else GLUED)
        start += len(part) + 1


def _is_signed_by_a_word(ahead: deque[regex.Match[str]], folded: str) -> bool:
    """`minus 14` is a negative number, but `20 minus 14` is a sum."""
    word = ahead[0]
    if len(ahead) < 2 or folded[word.end() : ahead[1].start()] != " ":
        return False
    is_number = ahead[1].lastgroup == "digits" or ahead[1][0] in number_words.NUMBER_WORDS
    return is_number and not folded[max(0, word.start() - 2) : word.start()].strip().isdecimal()


def _number(ahead: deque[regex.Match[str]], folded: str, sign_start: int | None = None) -> tuple[list[Token], int]:
    """The tokens of the number that begins here, and how many of the matches it takes."""
    first = ahead[0]
    phrase = _phrase(ahead, folded)
    if first.lastgroup == "word":
        number = number_words.spelt_out(phrase)
    elif _CODE.fullmatch(first[0]):
        return [Token(NUMBER_MARK + first[0] + NUMBER_MARK, *first.span())], 1
    else:
        digits = first[0].replace(",", ".") if first.lastgroup == "comma_decimal" else first[0]
        number = number_words.scaled(Decimal("".join(digits.replace(",", "").split())), phrase[1:])
        if sign_start is None and _MINUS_SIGN.search(folded[max(0, first.start() - 3) : first.start()]):
            sign_start = first.start() - 1
    end = ahead[number.length - 1].end()
    if sign_start is None:
        tokens = [Token(_key_of(number.value), first.start(), end)]
    else:
        tokens = [Token(_key_of(number.value.copy_negate()), sign_start, end)]
    if number.is_ordinal:  # as in 5th
        tokens.append(Token("th", end, end))
    return tokens, number.length


def _phrase(ahead: deque[regex.Match[str]], folded: str) -> list[str]:
    """The first match, and the words after it that could be of the same number."""
    phrase = [ahead[0][0]]
    end = ahead[0].end()
    for match in islice(ahead, 1, None):
        is_adjacent = folded[end : match.start()] in (" ", "-", " - ", "\n")
        if not (is_adjacent and (match[0] in number_words.NUMBER_WORDS or match[0] == "and")):
            break
        phrase.append(match[0])
        end = match.end()
    return phrase


def _key_of(value: Decimal) -> str:
    digits = format(value, "f")
    if "." in digits:
        digits = digits.rstrip("0").removesuffix(".")
    return NUMBER_MARK + digits + NUMBER_MARK


def _mark_between(first: Token, second: Token, folded: str) -> Iterator[Token]:
    """The mark in 1/2 or 5:30 is compared, since neither is the range that a hyphen would make of it."""
    mark = folded[first.end : second.start].strip().replace("⁄", "/")
    if mark in ("/", ":"):
        yield Token(mark, first.end, second.start, second.joint)


def _joined(previous: Token, token: Token, gap: str) -> Token:
    """The token with its joint, where `gap` stands between it and the previous one."""
    if gap == " " and len(token.key) > 1 and previous.key != "per":
        return token
    if not gap and previous.is_number and token.key in _ORDINAL_ENDINGS:
        return token._replace(key="th", joint=GLUED)
    if previous.is_number or token.is_number:
        return token._replace(joint=token.joint or _joint_at_a_number(previous, token, gap))
    return token._replace(joint=_joint_of_words(previous, token, gap))


def _joint_at_a_number(previous: Token, token: Token, gap: str) -> int:
    if previous.is_number and token.is_number:
        is_fraction = gap in ("/", "⁄") and max(previous.end - previous.start, token.end - token.start) < 4
        return GLUED if gap == ":" or is_fraction else _stop_in(gap, previous)
    word = token if previous.is_number else previous
    is_a_unit = word is token and word.key in _UNITS
    is_a_symbol = len(word.key) > word.end - word.start
    if not gap and word.key.isascii() and word.key.isalpha() and not (is_a_unit or is_a_symbol):
        return GLUED
    return _stop_in(gap, previous)


def _joint_of_words(previous: Token, token: Token, gap: str) -> int:
    if gap == "'" and token.key in _CONTRACTIONS:
        return GLUED if token.key == "t" else 0
    if previous.is_initial and token.is_initial and gap.strip() in ("", ".", "*"):
        return OPTIONAL | GLUED if gap == "." else OPTIONAL
    if not gap and previous.is_initial and token.key in ("+", "#"):  # C++ is not C
        return OPTIONAL | GLUED
    if gap in ("", "-", "'", ".") or (previous.key, token.key) == ("per", "cent"):
        return OPTIONAL | _stop_in(gap, previous)
    return _stop_in(gap, previous)


def _stop_in(gap: str, previous: Token) -> int:
    if previous.is_initial or previous.key in _ABBREVIATIONS:
        gap = gap.replace(".", "", 1)
    return STOP if _STOP_MARK.search(gap) else 0
