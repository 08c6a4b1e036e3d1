"""What the editors of names and of nouns share: trimming a mention, and finding what derives from it."""

import random
from collections.abc import Iterable, Iterator

import regex
from rapidfuzz import fuzz

from interp.core.matching.english import FUNCTION_WORDS, TITLES
from interp.core.text import fold
from interp.data.conditions.sound.texts import Place
from interp.data.conditions.substitutes.kinds import Kind

WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_PREPOSITIONS = "in|on|at|by|to|from|with|near|into|for|of"
_OPENING = regex.compile(rf"""["“']*(?:(?:{_PREPOSITIONS}) )?(?:(?:the|The|a|an) )?["“']*(?=\w)""")
_CLOSING = regex.compile(r"""(?:['’]s|(?<=s)['’])?(?:["”,; ]|(?<=\p{Ll}{3})\.)*\Z""")
_AFTER_A_QUOTATION = regex.compile(r"""(?<=\A[^"“]*\p{L})["”]+ \p{Ll}+\Z""")  # the kind, after the title
_WORD_BEFORE = regex.compile(r"(\p{Lu}[\p{L}'’]*)[ -]\Z")
_WORD_AFTER = regex.compile(r"[ -](\p{Lu}[\p{L}]+)")
_RANKS = frozenset(
    "lord lady saint st major lieutenant marshal chief minister secretary father uncle aunt miss coach vice".split()
)
_ENDINGS = (
    "s es ies ed en ing er ers or ors ress resses ish ic ics ical ry y ly ness n an ans ian ians ese ite ites".split()
)
# A bracket that gives a name's sound, or the name in another language.
_BRACKET = regex.compile(r"""["”]*(?:['’]s \p{Ll}+)?(?P<bracket>\s?(?P<round>\((?:[^()]|(?&round))*+\)))""")
_FOREIGN = regex.compile(
    r"""[\p{L}--\p{Latin}] | [ˈˌːəɪʊɛɔ] | \[\p{Ll} | (?i:pronounc|pronunciation) | \b\p{Lu}\p{Ll}+:[ ]
      | \b(?:born|née|formerly|or)[ ]\p{Lu}\p{Ll}+\b(?![ ]\d)""",
    regex.V1 | regex.VERBOSE,
)
_SYMBOL = regex.compile(r"\s?\(\p{Lu}[\p{L}\d]{0,3}(?<!\p{Ll}{2})\)")  # gold (Au)


def trimmed(mention: Place) -> Place:
    """Without the preposition, article, quotation marks and possessive that an annotator's selection caught."""
    opening = _OPENING.match(mention.text)
    start = opening.end() if opening else 0
    closing = _AFTER_A_QUOTATION.search(mention.text) or _CLOSING.search(mention.text, start + 1)
    return mention.at_least_float32(-start, -len(closing[0]) if closing else 0)


def is_rank(word: str) -> bool:
    return word.lower().rstrip(".") in TITLES | _RANKS


def capitalised_word_before(place: Place) -> str:
    """The word before it, if that could be part of one name with it."""
    found = _WORD_BEFORE.search(place.before[-40:])
    word = found[1] if found else ""
    if word.lower() in FUNCTION_WORDS or is_rank(word) or word.endswith(("'s", "’s")):
        return ""
    return word


def capitalised_word_after(place: Place) -> str:
    found = _WORD_AFTER.match(place.after)
    return found[1] if found and found[1].lower() not in FUNCTION_WORDS else ""


def other_name_in_brackets(place: Place) -> Place | None:
    """The bracket after a name that would give it away, by its sound, its symbol or another language."""
    found = _BRACKET.match(place.field.text, place.end, place.end + 600)
    if found and (_FOREIGN.search(found["bracket"]) or _SYMBOL.fullmatch(found["bracket"])):
        return Place(place.field, *found.span("bracket"))
    return None


def derives_from(word: str, source: str) -> bool:
    """Whether one folded word is another with a different ending, or is another spelling of it."""
    if word[:1] != source[:1] or word in FUNCTION_WORDS:
        return False
    stem = regex.sub(r"(?<=\w{3})(?:ress|ian|ist|ers?|ors?|ia|um|[aeiosy])$", "", source)
    if word == source or (word.startswith(stem) and word[len(stem) :] in _ENDINGS):
        return True
    if len(source) > 4 and word.startswith(source):
        return True
    return len(stem) > 4 and (word.startswith(stem) or fuzz.ratio(word, source) >= 83)


def derived_words(places: Iterable[Place], sources: set[str]) -> Iterator[Place]:
    initials = {source[0] for source in sources}
    for place in places:
        word = fold(place.text)
        if word[:1] in initials and any(derives_from(word, source) for source in sources):
            yield place


def nearest_members(kind: Kind, answer: str, rng: random.Random) -> list[str]:
    """The kind's other members. Similar ones are listed together, so those beside the answer come first."""
    place = kind.place_of(answer)
    others = [other for other in range(len(kind.members)) if other != place]
    if place is None:
        rng.shuffle(others)
    else:
        others.sort(key=lambda other: abs(other - place) + 4 * rng.random())
    return [kind.members[other] for other in others]
