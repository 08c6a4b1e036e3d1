"""The other ways in which a text may write an answer. Each rule is general: none knows a question or a data set."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from interp.core.matching import english
from interp.core.matching.dates import date_of
from interp.core.matching.english import CAPITALISED

_LONGEST_VARIED = 200  # characters; a longer answer is a sentence, and no name
_HEDGE = regex.compile(
    r"(?:in|on|at|by|from|during|about|around|approximately|roughly|circa|c\.) (?=the \S{4}|[\p{Lu}\d$£€])"
    r"|(?:In|On|By|From|During|About|Around|Approximately) (?=the |[\d$£€])(?!the \p{Lu})"
)
_IN_BRACKETS = regex.compile(r"(?P<outside>[^()]*\w[^()]*?) \( ?(?P<inside>[^()]+?) ?\)")
_AFTER_A_ROLE = regex.compile(
    rf"(?:[\w-]+ ){{0,4}}\p{{Ll}}{{2,}}(?:er|or|ist|ess|ian|ent|back) (?P<name>{CAPITALISED}(?: {CAPITALISED}){{1,2}})"
)
_WHOLE_NAME = regex.compile(rf"{CAPITALISED}(?: \p{{Lu}}[\p{{L}}.'’-]*)+")
_RANGE = regex.compile(r"(?:between (\d[\d,.]*) and |(\d[\d,.]*)(?: ?[-–—] ?| to ))(\d[\d,.]*(?: [^\d]+)?)")
_ONE_UNIT = regex.compile(
    r"[Aa]n? (minute|hour|day|week|fortnight|month|year|decade|century|inch|foot|mile|metre|meter|pound|dollar)"
)
_CURRENCIES = {"$": "dollars", "£": "pounds", "€": "euros"}


class Spelling(NamedTuple):
    text: str
    lower_case_only: bool = False  # a plural: `dogs` is `Dog`, but `Williams` is not `William`


def spellings_of(answer: str) -> list[Spelling]:
    """The answer itself comes first."""
    texts = list(dict.fromkeys(" ".join(text.split()) for text in (answer, _mended(answer))))
    if len(answer) > _LONGEST_VARIED:
        return [Spelling(texts[0])]
    for rule in _RULES:
        texts = list(dict.fromkeys([*texts, *(varied for text in texts for varied in rule(text))]))
    plurals = [Spelling(other, lower_case_only=True) for text in texts for other in _in_the_other_number(text)]
    return [*map(Spelling, texts), *plurals]


def _mended(answer: str) -> str:
    """Natural Questions has answers whose UTF-8 was once read as Windows-1252, such as `10â€“12 years`."""
    try:
        return answer.encode("cp1252").decode("utf-8")
    except UnicodeError:
        return answer


def _without_brackets(text: str) -> Iterator[str]:
    """`subdural hematoma (SDH)` is also each of its two parts."""
    if found := _IN_BRACKETS.fullmatch(text):
        yield found["outside"]
        inside = found["inside"]
        abbreviates = len(inside) > 2 and inside.isalpha() and inside.isupper() and inside[0] == text[0].upper()
        if abbreviates:
            yield inside


def _without_a_preposition(text: str) -> Iterator[str]:
    """`in 1995` and `about 40 km`, but not the title `In Bloom`."""
    if found := _HEDGE.match(text):
        yield text[found.end() :]


def _without_indefinite_articles(text: str) -> Iterator[str]:
    """`a week` is one week, and the `A` of `A minor` or of `Vitamin A` is no article."""
    if found := _ONE_UNIT.fullmatch(text):
        yield f"1 {found[1]}"
    elif not re.match(r"A (?:major|minor|flat|sharp|positive|negative|levels?)\b", text, re.IGNORECASE):
        yield re.sub(r"^[Aa]n? (?=\w\w)|(?<= )an? (?=\w\w)", "", text)


def _without_a_title(text: str) -> Iterator[str]:
    """`Sir Isaac Newton`, or `the singer Kate Bush`. A whole name must be left."""
    title, _, name = text.partition(" ")
    if title.lower().rstrip(".") not in english.TITLES:
        found = _AFTER_A_ROLE.fullmatch(text)
        is_a_role = found and text[: found.start("name")].split()[-1] not in english.FUNCTION_WORDS
        name = found["name"] if found and is_a_role else ""
    if _WHOLE_NAME.fullmatch(name) and english.could_name_a_person(name):
        yield name


def _without_middle_names(text: str) -> Iterator[str]:
    """`Bhimrao Ramji Ambedkar` is also `Bhimrao Ambedkar`, `Bhimrao R. Ambedkar` and `B. R. Ambedkar`."""
    if name := english.without_middle_names(text):
        first, *middle, last = text.replace('"', "").split()
        initials = " ".join(f"{part[0]}." for part in middle)
        yield from (name, f"{first} {initials} {last}", f"{first[0]}. {initials} {last}")


def _as_other_dates(text: str) -> Iterator[str]:
    if date := date_of(text):
        yield from date.spellings()


def _as_other_ranges(text: str) -> Iterator[str]:
    if found := _RANGE.fullmatch(text):
        low = found[1] or found[2]
        yield from (f"{low}-{found[3]}", f"{low} to {found[3]}", f"between {low} and {found[3]}")


def _with_the_currency_in_words(text: str) -> Iterator[str]:
    if text[:1] in _CURRENCIES and text[1:].strip()[:1].isdecimal():
        yield f"{text[1:].strip()} {_CURRENCIES[text[0]]}"


def _in_the_other_number(text: str) -> Iterator[str]:
    """The plural of its last word, or the singular."""
    last = text.rpartition(" ")[2]
    if len(last) < 4 or not (last.isascii() and last.isalpha()) or date_of(text) or _ONE_UNIT.fullmatch(text):
        return
    if re.search(r"[^aeiou]y$", last):
        yield text.removesuffix("y") + "ies"
    elif re.search(r"(?:ss|x|ch|sh)$", last):
        yield text + "es"
    elif not last.endswith("s"):
        yield text + "s"
    elif last.islower() and len(last) > 4 and not re.search(r"(?:[iu]s|ics)$", last):
        yield re.sub(r"(ss|x|ch|sh)es$|s$", r"\1", re.sub(r"ies$", "ys", text))


_RULES: tuple[Callable[[str], Iterator[str]], ...] = (
    _without_brackets,
    _without_a_preposition,
    _without_indefinite_articles,
    _without_a_title,
    _without_middle_names,
    _as_other_dates,
    _as_other_ranges,
    _with_the_currency_in_words,
)
