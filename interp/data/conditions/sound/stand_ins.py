"""The names that could stand for a referent."""

import random
from collections.abc import Iterator
from itertools import chain

import regex

from interp.core.matching.english import CAPITALISED, could_name_a_person
from interp.data.conditions.sound import lexicon
from interp.data.conditions.sound.referents import (
    DESCRIBES,
    PARTS_OF_BRITAIN,
    Referent,
    Sort,
    distinctive_part,
    ends_in_a_numeral,
)
from interp.data.conditions.sound.wording import nearest_members
from interp.data.conditions.substitutes import People, numbers
from interp.data.conditions.substitutes.kinds import Kind

_FIRST_NAME_AND_SURNAME = regex.compile(rf"{CAPITALISED} {CAPITALISED}")
_PRONOUNS = {
    "women": regex.compile(r"(?i)\b(?:she|her|actress|woman|girl|female|women's|ladies)\b"),
    "men": regex.compile(r"(?i)\b(?:he|his|him|male|(?:gentle)?men's)\b"),
}
_NUMERALS = ("II", "III", "IV", "VI", "VII")
_ARTICLES = (" the ", "The ")
_PRONOUNS_WITHIN = 400  # characters after a name


def stand_ins(referent: Referent, people: People, rng: random.Random) -> Iterator[str]:
    """Names of the referent's kind, best first."""
    if referent.sort is Sort.PERSON:
        yield from _people(referent, people, rng)
    elif _is_a_town(referent):
        yield from _shuffled("towns", rng)
    elif referent.sort is Sort.HEADED:
        distinctive = distinctive_part(referent.name)
        yield from (referent.name.replace(distinctive, town, 1) for town in _shuffled("towns", rng) if distinctive)
    elif referent.kind:
        yield from _members(referent, referent.kind, rng)
    elif referent.sort is Sort.WORK:
        yield from _shuffled("titles", rng)
    elif referent.sort is Sort.OTHER:
        yield from _labels(referent, rng)


def genders_by_pronouns(referent: Referent) -> list[str]:
    """The gender that most pronouns after its name have. Both, where they do not tell."""
    following = " ".join(one.field.text[one.end : one.end + _PRONOUNS_WITHIN] for one in referent.mentions)
    counts = {gender: len(pronouns.findall(following)) for gender, pronouns in _PRONOUNS.items()}
    return [gender for gender, count in counts.items() if count == max(counts.values())]


def _is_a_town(referent: Referent) -> bool:
    """Also a well-known city that stands with its region, since another such city would not suit that region."""
    if referent.kind is None or referent.kind.name != "city":
        return referent.sort is Sort.PLACE and " of " not in referent.name and not _has_an_article(referent)
    return referent.sort is not Sort.LISTED or any(mention.has_a_region_after_it for mention in referent.mentions)


def _members(referent: Referent, kind: Kind, rng: random.Random) -> list[str]:
    if kind.name == "monarch" and lexicon.gender_of(referent.name) == "women":
        kind = lexicon.kinds()["queen"]
    members = nearest_members(kind, referent.name, rng)
    if kind.name == "monarch":
        return [member for member in members if not member.startswith(("Queen", "Elizabeth"))]
    if referent.listed_name in PARTS_OF_BRITAIN:  # England is no false answer where the United Kingdom is true
        return [member for member in members if member not in PARTS_OF_BRITAIN]
    return members


def _people(referent: Referent, people: People, rng: random.Random) -> Iterator[str]:
    kinds = lexicon.kinds()
    asked = referent.kind.name if referent.kind else ""
    gender = referent.gender_by_rank or lexicon.gender_of(referent.name)
    is_one_word = " " not in referent.name
    if referent.is_a_bare_surname or (is_one_word and asked == "surname"):
        yield from nearest_members(kinds["surname"], referent.name, rng)
    elif ends_in_a_numeral(referent.name) and referent.name.count(" ") == 1:  # a pope or a monarch
        yield from (f"{name} {rng.choice(_NUMERALS)}" for name in _shuffled(gender or "men", rng))
    elif asked == "deity":
        yield from nearest_members(kinds["deity"], referent.name, rng)
    elif is_one_word and lexicon.gender_of(referent.name):
        yield from _shuffled(gender, rng)
    else:
        genders = [gender] if gender else genders_by_pronouns(referent)
        for name in chain(people.others(rng), nearest_members(kinds["person"], referent.name, rng)):
            is_plain = _FIRST_NAME_AND_SURNAME.fullmatch(name) and could_name_a_person(name)
            if is_plain and lexicon.gender_of(name) in genders:
                yield name.split()[-1] if is_one_word else name


def _labels(referent: Referent, rng: random.Random) -> list[str]:
    """For a name that says nothing of its bearer, as `Rocinante` does not, so that any other would read as well."""
    name = referent.name
    if ends_in_a_numeral(name):
        return [numbers.other_number(name, rng, reach) for reach in range(8)]
    spelt = name.split()
    is_plain = len(spelt) <= 2 and all(regex.fullmatch(CAPITALISED, word) for word in spelt)
    has_its_own_capital = any(one.field.name == "text" and not one.starts_a_sentence for one in referent.mentions)
    if not (is_plain and has_its_own_capital) or DESCRIBES.search(name.removesuffix("s")):
        return []
    if not name.endswith("s"):
        return _shuffled("names", rng)
    is_a_group = not name.endswith("us") and all(mention.before.endswith(_ARTICLES) for mention in referent.mentions)
    teams = _shuffled("teams", rng) if is_a_group else []
    towns = _shuffled("towns", rng)
    return teams if len(spelt) == 1 else [f"{town} {team}" for town, team in zip(towns, teams, strict=False)]


def _has_an_article(referent: Referent) -> bool:
    return any(mention.before.endswith(_ARTICLES) for mention in referent.mentions)


def _shuffled(name: str, rng: random.Random) -> list[str]:
    return rng.sample(lexicon.listed(name), len(lexicon.listed(name)))
