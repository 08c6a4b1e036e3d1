"""The other forms in which passages name a referent: a surname, an abbreviation, an adjective."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from interp.core.matching import Matcher
from interp.core.text import fold
from interp.data.conditions.sound import lexicon
from interp.data.conditions.sound.referents import Referent, Sort, distinctive_part, ends_in_a_numeral
from interp.data.conditions.sound.texts import Place, Texts
from interp.data.conditions.sound.wording import capitalised_word_after, capitalised_word_before
from interp.data.conditions.substitutes.checks import SMALL_WORDS

Spell = Callable[[str], str]  # from a stand-in to the same form of it; empty if it has no such form

_GIVEN_NAMES = regex.compile(
    r"""(?:(?:["“]{0,2}\p{Lu}[\p{L}\p{M}'’-]*["”]{0,2}|(?:\p{Lu}|St)\.|\b(?:de|van|von|der))\s){1,5}\Z"""
)
_OF_A_RELATIVE = regex.compile(r"\b(?:(?:father|mother|son|daughter)(?: was| is|,)?|(?:son|daughter) of) \Z")
_NAME_OR_DAY = regex.compile(r"""\s(?:["“]*\p{Lu}|\d)""")  # June is also a month
_NUMERAL = regex.compile(r" [IVX]+\b")


class Form(NamedTuple):
    place: Place
    spell: Spell


def whole(name: str) -> str:
    return name


def last_word(name: str) -> str:
    return name.split()[-1]


def first_word(name: str) -> str:
    return name.split()[0]


def all_but_the_last_word(name: str) -> str:
    return name.rpartition(" ")[0] or name


def without_a_numeral(name: str) -> str:
    return all_but_the_last_word(name) if ends_in_a_numeral(name) else last_word(name)


def initials(name: str) -> str:
    letters = "".join(word[0] for word in name.split() if word.lower() not in SMALL_WORDS).upper()
    return letters if len(letters) > 1 else name


def adjective(name: str) -> str:
    return "".join(lexicon.adjectives_of(name)[:1])


def postal_code(name: str) -> str:
    rows = (row.split("/") for row in lexicon.listed("states"))
    return next((code for state, code in rows if state == name), "")


def place_of_adjective(name: str) -> str:
    return lexicon.place_of_adjective(name) or ""


def spell_like(text: str, referent: Referent) -> Spell:
    """Which form of the referent's name a mention is."""
    name = fold(referent.name)
    text = fold(text)
    if referent.sort is Sort.PERSON or referent.is_team:
        if " " in name and text == last_word(name):
            return last_word
        if " " in name and text == first_word(name) and referent.sort is Sort.PERSON:
            return first_word
        if referent.is_team and text == all_but_the_last_word(name):
            return all_but_the_last_word
    if referent.sort is Sort.HEADED and text == fold(distinctive_part(referent.name)):
        return distinctive_part
    if text == fold(place_of_adjective(referent.name)):
        return place_of_adjective
    if text != name and text in map(fold, lexicon.adjectives_of(referent.listed_name)):
        return adjective
    if referent.sort is not Sort.LISTED and text != name and text.replace(".", "") == initials(name).lower():
        return initials
    return whole


def other_forms(referent: Referent, texts: Texts, about: set[int]) -> Iterator[Form]:
    """`about` are the passages on the answer's subject."""
    if referent.sort is Sort.PERSON:
        yield from _of_a_person(referent, texts, about)
        return
    for text, spell in _spellings(referent).items():
        for found in texts.mentions_of(Matcher([text])):
            if found.passage in about and found.text[0].isupper() and (spell is not initials or found.text.isupper()):
                yield Form(found, spell)
    if code := postal_code(referent.listed_name):
        yield from (Form(found, postal_code) for found in texts.find(regex.compile(rf"(?<=, ){code}\b"), about))
    for derived in lexicon.adjectives_of(referent.listed_name):  # "the Norwegians"
        for found in texts.find(regex.compile(rf"\b{derived}s\b"), about):
            yield Form(found, _people_of)


def _spellings(referent: Referent) -> dict[str, Spell]:
    name = referent.name
    forms: dict[str, Spell] = {}
    if " " not in name:  # the answer may have had its rank or its region with it
        forms = {name: whole}
    if referent.is_team:
        forms = {all_but_the_last_word(name): all_but_the_last_word, last_word(name): last_word}
    elif referent.sort is Sort.LISTED and referent.kind:
        forms = dict.fromkeys(lexicon.other_names(referent.kind, name), whole)
    elif len(initials(name)) > 2 and " " in name:
        forms = {initials(name): initials}
    if referent.sort is Sort.HEADED and distinctive_part(name):
        forms[distinctive_part(name)] = distinctive_part
    for derived in lexicon.adjectives_of(referent.listed_name):
        forms[derived] = adjective
    if place := lexicon.place_of_adjective(name):
        forms[place] = place_of_adjective
    return forms


def _people_of(name: str) -> str:
    return f"{adjective(name)}s" if adjective(name).endswith(("an", "i")) else adjective(name)


def _of_a_person(referent: Referent, texts: Texts, about: set[int]) -> Iterator[Form]:
    """A relative's surname changes too, since it would give the name away. A stranger's stays."""
    if not referent.telling_words:
        return
    first = first_word(referent.name)
    surnames = [place for place in texts.mentions_of(Matcher(referent.telling_words)) if place.text[0].isupper()]
    named_in = {mention.passage for mention in referent.mentions}
    if ends_in_a_numeral(referent.name) and referent.telling_words == [first]:  # a pope or a monarch
        bare = [place for place in surnames if place.passage in named_in and not _NUMERAL.match(place.after)]
        yield from (Form(place, without_a_numeral) for place in bare)
        return
    for surname in surnames if first != referent.name else ():
        fuller = _with_given_names(surname, first)
        if fuller and not _OF_A_RELATIVE.search(fuller.before):
            named_in.add(surname.passage)
            yield Form(fuller, whole)
    namesakes = {place.passage for place in surnames if capitalised_word_before(place) or capitalised_word_after(place)}
    for surname in surnames:
        if surname.passage in named_in or surname.passage in about - namesakes:
            yield Form(_with_the_rest_of_the_surname(surname, referent.name), last_word)
    if len(first) > 2 and first != referent.name and not Matcher([first]).occurs_in(texts.question):
        for place in texts.find(regex.compile(rf"\b{regex.escape(first)}\b"), named_in):
            if not (capitalised_word_before(place) or _NAME_OR_DAY.match(place.after)):
                yield Form(place, first_word)


def _with_the_rest_of_the_surname(surname: Place, name: str) -> Place:
    """`Van Halen`, or `Lloyd Webber`."""
    for word in reversed(fold(name).split()[1:-1]):
        if not fold(surname.before).endswith(f"{word} "):
            break
        surname = surname.at_least_float32(len(word) + 1)
    return surname


def _with_given_names(surname: Place, first: str) -> Place | None:
    """`Christopher Edward Nolan` or `C. Nolan`, where the answer has `Chris`."""
    found = _GIVEN_NAMES.search(surname.before)
    if not found:
        return None
    given = list(regex.finditer(r"\S+", found[0]))
    for word in reversed(given):
        spelt = fold(word[0]).strip('"')
        has_the_initial = f"{spelt[:1]}." == fold(first) or spelt == f"{fold(first)[0]}."
        if spelt[:3] == fold(first)[:3] or (has_the_initial and word is given[0]):
            fuller = surname.at_least_float32(len(found[0]) - word.start())
            opens_a_biography = (
                surname.start == len(found[0])
                and surname.text not in found[0]
                and surname.after.startswith((" (", ","))
            )
            return surname.at_least_float32(len(found[0])) if opens_a_biography else fuller
    return None
