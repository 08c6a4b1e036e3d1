"""The names inside a mention. An accepted answer often holds more: a role, a rank, or a town's region."""

import regex

from interp.core.matching.english import CAPITALISED
from interp.data.conditions.sound import lexicon
from interp.data.conditions.sound.texts import Place
from interp.data.conditions.sound.wording import is_rank, trimmed
from interp.data.conditions.substitutes.kinds import asked_kind, asked_phrase, asks_for_a_title

_PARTICLES = "de|da|di|du|del|della|van|von|der|den|la|le|bin|al|el|ibn"
_NAME_PART = rf"""(?:["“]?\p{{Lu}}[\p{{L}}\p{{M}}'’.-]*["”]?|{_PARTICLES})"""
PERSONS_NAME = regex.compile(rf"{_NAME_PART}(?:\s{_NAME_PART}){{0,5}}")
_SUFFIX = regex.compile(r",? (?:Jr|Sr|[OMC]BE)\.?\Z")
_ROLE = regex.compile(
    rf".*\b(?!(?:{_PARTICLES}|and|of|the|or|in|as|on|to|at|with|from|for) )\p{{Ll}}{{2,}} (?=\p{{Lu}})"
)
_BEFORE_A_REMARK = regex.compile(rf"(?P<name>{CAPITALISED} {CAPITALISED})(?: \p{{Ll}}+){{2,}}")
_WITH_ITS_REGION = regex.compile(r"(?P<town>[^,]+?)(?:, | in (?:the )?)\p{Lu}[\p{L}., ]*")
_COMPASS = regex.compile(r"(?:North|South|East|West|Central)(?:ern)? ")
_WIDE = {"ocean", "continent"}  # whose parts have no name of their own
_PART_OF_A_REGION = regex.compile(
    r"(?:(?:north|south|east|west|central)\w* (?:of )?|U\.S\. state of |city of |state of "
    r"|(?:Kingdom|Republic) of (?=\p{Lu}\w+\Z))+"
)


def names_in(mention: Place, question: str) -> list[Place]:
    """Its name; or those of the people in `Ann Lee and Tom Ray`."""
    whole = trimmed(mention)
    if repeated := regex.fullmatch(r"(.+) \1", whole.text):  # a title that runs into its text
        half = len(repeated[1]) + 1
        return [whole.at_least_float32(after=-half), whole.at_least_float32(-half)] if " " in repeated[1] else [whole]
    parts = list(regex.finditer(r"(?:(?!,? and |, | & ).)+(?:,? and |, | & |\Z)", whole.text))
    people = [_without_its_joint(whole, part) for part in parts]
    are_people = all(" " in one.text and PERSONS_NAME.fullmatch(one.text) for one in people)
    if len(people) > 1 and are_people and asked_phrase(question) == ("who",):
        return [name_in(person, question) for person in people]
    return [name_in(mention, question)]


def _without_its_joint(whole: Place, part: regex.Match[str]) -> Place:
    start = whole.start + part.start()
    return Place(whole.field, start, start + len(regex.sub(r"(?:,? and |, | & )\Z", "", part[0])))


def name_in(mention: Place, question: str) -> Place:
    """The name itself, without a role or a rank before it, and without the region after a town."""
    name = trimmed(mention)
    if asks_for_a_title(question) or lexicon.kinds_listing(name.text):
        return name
    if part := _PART_OF_A_REGION.match(name.text):
        name = name.at_least_float32(-part.end())
    elif (compass := _COMPASS.match(name.text)) and lexicon.kinds_listing(name.text[compass.end() :]) & _WIDE:
        name = name.at_least_float32(-compass.end())
    elif (role := _ROLE.match(name.text)) and PERSONS_NAME.fullmatch(name.text[role.end() :]):
        name = name.at_least_float32(-role.end())
    if asked_phrase(question) == ("who",) and (person := _BEFORE_A_REMARK.fullmatch(name.text)):
        name = name.at_least_float32(after=len(person["name"]) - len(name.text))
    while " " in name.text and is_rank(first := name.text.split()[0]) and not first.startswith(("St", "Saint")):
        name = name.at_least_float32(-len(first) - 1)
    if suffix := _SUFFIX.search(name.text):
        name = name.at_least_float32(after=-len(suffix[0]))
    if asks_for_a_place(question) and (found := _WITH_ITS_REGION.fullmatch(name.text)):
        name = name.at_least_float32(after=len(found["town"]) - len(name.text))
    return name


def asks_for_a_place(question: str) -> bool:
    asked = asked_kind(question)
    return asked.name in ("city", "region", "building") if asked else asked_phrase(question) == ("where",)
