"""The people, places and things that an answer's mentions name, and what sort of name each has."""

from dataclasses import dataclass, field
from enum import Enum, auto

import regex
from rapidfuzz import fuzz

from interp.core.matching.english import could_name_a_person
from interp.core.text import words
from interp.data.conditions.sound import lexicon
from interp.data.conditions.sound.bare_names import PERSONS_NAME, asks_for_a_place
from interp.data.conditions.sound.texts import Place
from interp.data.conditions.sound.wording import capitalised_word_before
from interp.data.conditions.substitutes import People
from interp.data.conditions.substitutes.checks import SMALL_WORDS
from interp.data.conditions.substitutes.kinds import Kind, asked_kind, asked_phrase, asks_for_a_title
from interp.data.conditions.substitutes.numbers import is_roman

DESCRIBES = regex.compile(r"(?:ism|ion|ity|an|ish|ese|ic|al)\Z")  # the end of an adjective, or of an abstract noun
_WORD_OF_A_NAME = regex.compile(r"\p{Lu}[\p{L}\p{M}'’-]+")
_SEVERAL_NAMES = regex.compile(r" (?:and|or|in) |,")
_BAND_BEFORE = regex.compile(r"\b(?:band|group|duo|trio|quartet),? (?:[Tt]he )?\Z")
_BAND_AFTER = regex.compile(r"(?: \([^)]*\))? (?:is|are|was|were) an? [\w -]{0,40}\b(?:band|duo|trio)\b")
_WORK_BEFORE = regex.compile(r"""(?:\b(?:film|novel|song|episode|album|series|book) |["“])(?:The )?\Z""")
_WORK_AFTER = regex.compile(r" (?:is|was) an? [\w -]{0,40}\b(?:film|novels?|song|episode|album|series|book)\b")
_LIFE_DATES = regex.compile(r" \([^()]{0,80}?(?:\bborn\b|\d \p{Lu}\p{Ll}+ \d{4} ?–|\d, \d{4} ?–)")
_THING_BEFORE = regex.compile(r"\b(?:[Tt]he|bank|company|party|firm|studio|label|network|team|club|group) \Z")
_THING_AFTER = regex.compile(r", (?:which|led by)\b")
_ASKS_WHO_SINGS = regex.compile(r"(?i)\bwho (?:\w+ )?(?:sings?|sang|sung|singing|recorded|performed)\b")
_NAMES_A_WORK = regex.compile(r"(?i)\b(?:film|movie|song|book|novel|episode|album|sequel)\b")
PARTS_OF_BRITAIN = ("England", "Scotland", "Wales", "United Kingdom")
_RANKS = {
    "women": ("Lady ", "Queen ", "Princess ", "Dame ", "Miss ", "Mrs ", "Mrs. "),
    "men": ("Lord ", "King ", "Prince ", "Sir ", "Mr ", "Mr. "),
}
_PLACES = ("city", "region", "county", "province", "island")
PEOPLE = ("person", "character", "monarch", "surname", "first-name", "deity")


class Sort(Enum):
    LISTED = auto()  # a member of a kind that the tables list
    PERSON = auto()
    BAND = auto()
    WORK = auto()
    HEADED = auto()  # a name with a word that says what it is: the Mendip Hills
    PLACE = auto()
    OTHER = auto()
    PHRASE = auto()  # no name, though it has capitals


@dataclass
class Referent:
    name: str  # the fullest that the passages give it
    sort: Sort
    kind: Kind | None
    mentions: list[Place] = field(default_factory=list)

    @property
    def telling_words(self) -> list[str]:
        """Those from which a reader could tell the name. A title's words, and a first name, are too common."""
        spelt = [word for word in _WORD_OF_A_NAME.findall(self.name) if word.lower() not in SMALL_WORDS]
        if self.sort is Sort.PERSON:
            return [word for word in spelt if not word.isupper()][-1:]
        if ends_in_a_numeral(self.name):  # "Louis XIII" does not tell of Louis XIV
            return []
        is_a_pair_of_surnames = self.sort is Sort.BAND and len(spelt) == 2 and " & " in self.name
        if self.sort in (Sort.WORK, Sort.BAND) and len(spelt) > 1 and not is_a_pair_of_surnames:
            return []
        spelt = [word for word in spelt if word.lower() not in lexicon.listed("heads")]
        if len(spelt) > 1 and f"{spelt[0]} of " in self.name:  # Navarre alone does not tell of Berengaria of Navarre
            return spelt[:1]
        return [word for word in spelt if self.sort is Sort.OTHER or could_name_a_person(word)]

    @property
    def gender_by_rank(self) -> str:
        """`Lady` and `Sir` stay in the text, so the name after them must suit them."""
        before = [mention.before for mention in self.mentions]
        return next((gender for gender, ranks in _RANKS.items() if any(text.endswith(ranks) for text in before)), "")

    @property
    def is_a_bare_surname(self) -> bool:
        """Whether its name is one word, before which the passages put another name."""
        return " " not in self.name and any(map(capitalised_word_before, self.mentions))

    @property
    def is_team(self) -> bool:
        return self.sort is Sort.LISTED and self.kind is not None and self.kind.name.endswith("-team")

    def is_called(self, name: str) -> bool:
        own = [word for word in words(self.name) if word not in SMALL_WORDS]
        other = [word for word in words(name) if word not in SMALL_WORDS]
        if not (own and other):
            return own == other
        if self.sort is Sort.LISTED and self.kind and self.kind.place_of(name) is not None:
            return self.kind.place_of(name) == self.kind.place_of(self.name)
        if self.sort is Sort.PERSON and own[-1] == other[-1]:
            return True
        is_abbreviated = "".join(other) in ("".join(own), "".join(word[0] for word in own))
        derived = [*lexicon.adjectives_of(self.listed_name), lexicon.place_of_adjective(self.name) or ""]
        is_respelt = len(own) == len(other) == 1 and own[0][:3] == other[0][:3] and fuzz.ratio(own[0], other[0]) > 66
        return set(other) <= set(own) or is_abbreviated or is_respelt or name.title() in derived

    @property
    def listed_name(self) -> str:
        place = self.kind.place_of(self.name) if self.kind else None
        return self.name if place is None or self.kind is None else self.kind.members[place]


def referents_of(names: list[Place], question: str, people: People) -> list[Referent]:
    """Group the names by what they name."""
    referents: list[Referent] = []
    # The longest name comes first, but a country before its adjective.
    for name in sorted(names, key=lambda name: (bool(lexicon.place_of_adjective(name.text)), -len(name.text))):
        referent = next((referent for referent in referents if referent.is_called(name.text)), None)
        if referent is None:
            same = [other for other in names if other.text == name.text]
            referent = Referent(name.text, *_sort_and_kind(same, question, people))
            referents.append(referent)
        referent.mentions.append(name)
    return referents


def _sort_and_kind(mentions: list[Place], question: str, people: People) -> tuple[Sort, Kind | None]:
    """The first sort that fits, by the question, the tables and the words around the name."""
    name = mentions[0].text
    kind = lexicon.kind_of(question, name)
    kind = kind if kind and kind.proper else None
    asked = asked_kind(question)
    if any(_BAND_BEFORE.search(one.before) or _BAND_AFTER.match(one.after) for one in mentions):
        return Sort.BAND, lexicon.kinds()["band"]
    if asks_for_a_title(question) and kind:
        sort = Sort.BAND if kind.name == "band" else Sort.WORK
        return sort, None if "episode" in words(question) else kind
    if kind and _is_a_member(mentions, kind, question):
        return Sort.LISTED, kind
    last = mentions[-1]
    if not _asks_who(question) and (_WORK_BEFORE.search(last.before) or _WORK_AFTER.match(last.after)):
        return Sort.WORK, None
    if _SEVERAL_NAMES.search(name) or any(word[0].islower() and word not in SMALL_WORDS for word in name.split()):
        return Sort.PHRASE, None
    if _is_a_person(mentions, question, people):
        return Sort.PERSON, asked
    return _sort_of_a_thing(name, kind, question)


def _sort_of_a_thing(name: str, kind: Kind | None, question: str) -> tuple[Sort, Kind | None]:
    asked = asked_kind(question)
    if _ASKS_WHO_SINGS.search(question):
        return Sort.BAND, lexicon.kinds()["band"]
    if _has_a_head(name):
        return Sort.HEADED, kind
    is_asked_for = asked or asked_phrase(question) in (("who",), ("where",))
    if len(name.split()) > 2 and _NAMES_A_WORK.search(question) and not is_asked_for:
        return Sort.WORK, None
    if kind and kind is asked and kind.name not in (*PEOPLE, "region") and not DESCRIBES.search(name):
        return Sort.OTHER, kind
    is_a_place = asks_for_a_place(question) or (kind is not None and kind.name in _PLACES)
    return (Sort.PLACE if is_a_place else Sort.OTHER), None


def _asks_who(question: str) -> bool:
    asked = asked_kind(question)
    return asked_phrase(question) == ("who",) or (asked is not None and asked.name in PEOPLE)


def _asks_for_a_person(question: str) -> bool:
    """`Who` may also be answered by a team or a country, and `which actor` may not."""
    asked = asked_kind(question)
    return asked is not None and asked.name in ("person", "surname")


def _is_a_member(mentions: list[Place], kind: Kind, question: str) -> bool:
    """The Washington of `George Washington` is not the state."""
    if kind.place_of(mentions[0].text) is None or kind.name in ("person", "character", "band", "surname", "first-name"):
        return False
    follows_a_first_name = any(lexicon.gender_of(capitalised_word_before(one)) for one in mentions)
    is_a_surname = _asks_for_a_person(question) or (_asks_who(question) and follows_a_first_name)
    return kind.name in ("monarch", "deity") or not is_a_surname


def _has_a_head(name: str) -> bool:
    return " " in name and not set(lexicon.listed("heads")).isdisjoint(name.lower().split())


def _is_a_person(mentions: list[Place], question: str, people: People) -> bool:
    name = mentions[0].text
    if name.isupper() or "'s " in name or not PERSONS_NAME.fullmatch(name):
        return False
    if any(_LIFE_DATES.match(mention.after) for mention in mentions):
        return True
    if asks_for_a_place(question) and all(mention.has_a_region_after_it for mention in mentions):
        return False  # Ann Arbor
    has_a_first_name = bool(lexicon.gender_of(name))
    as_a_thing = [one for one in mentions if _THING_BEFORE.search(one.before) or _THING_AFTER.match(one.after)]
    if 2 * len(as_a_thing) > len(mentions):
        return False
    if {"country", "continent"} & lexicon.kinds_listing(name.split()[-1]) and not has_a_first_name:
        return False
    if asked_kind(question) and not _asks_who(question):
        return False
    tagged = _asks_for_a_person(question) or people.is_one(name)
    if tagged or (tagged is not None and not (has_a_first_name and " " in name)):
        return tagged
    if _asks_who(question) and name.split()[-1] in lexicon.listed("surnames"):
        return True
    return not _has_a_head(name) and (has_a_first_name or (_asks_who(question) and could_name_a_person(name)))


def ends_in_a_numeral(name: str) -> bool:
    return " " in name and name.split()[-1].isupper() and is_roman(name.split()[-1])


def distinctive_part(name: str) -> str:
    """`Mendip` of `Mendip Hills`. Empty where the name only describes, as `Supreme Court` does."""
    heads = lexicon.listed("heads")
    runs = regex.findall(r"(?:(?!(?i:\L<heads>)\b)\b\p{Lu}[\p{L}'’.-]* ?)+", name, heads=heads)
    part = runs[0].strip() if len(runs) == 1 else ""
    describes = regex.search(r"\w{3}(?:al|ive|ary|ory|able|ed|ion|ment|ity|ics?|eme)\b", part)
    return "" if describes or lexicon.place_of_adjective(part) or not could_name_a_person(part) else part
