"""Telling an answer's kind from its words and from what its question asks for."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from interp.core.text import words
from interp.data.conditions.substitutes.checks import SMALL_WORDS


@dataclass(frozen=True)
class Kind:
    name: str
    asked: frozenset[str]
    heads: frozenset[str]
    members: tuple[str, ...]
    places: dict[str, int]  # every name of every member, to its place in `members`
    open: bool

    @property
    def proper(self) -> bool:
        return self.members[0][0].isupper()

    def place_of(self, answer: str) -> int | None:
        key = _key(answer)
        place = self.places.get(key)
        if place is None and key.endswith("s") and not self.proper:
            return self.places.get(key.removesuffix("s"), self.places.get(key.removesuffix("es")))
        return place


@lru_cache(maxsize=64)  # one answer is looked up in every kind
def _key(name: str) -> str:
    return " ".join(words(name)).removeprefix("the ").removeprefix("in ").removeprefix("a ")


@cache
def kinds() -> dict[str, Kind]:
    return read_kinds(tomllib.loads((resources.files(__package__) / "kinds.toml").read_text(encoding="utf-8")))


def read_kinds(table: Mapping[str, Any]) -> dict[str, Kind]:
    def listed(text: str) -> list[str]:
        return [item.strip() for item in text.split(",") if item.strip()]

    found = {}
    for name, entry in table.items():
        members = [member.split("/") for member in listed(entry["members"])]
        found[name] = Kind(
            name,
            frozenset(listed(entry.get("asked", ""))),
            frozenset(listed(entry.get("heads", ""))),
            tuple(names[0] for names in members),
            {_key(other): place for place, names in enumerate(members) for other in names},
            entry.get("open", False),
        )
    return found


_TITLED = ("film", "book", "song", "series", "play", "musical", "opera", "band")
_NAMED_AFTER_OTHERS = ("river", "lake", "ship", "company", "university", "battle")  # the Colorado, Oxford
_CAN_ACT = ("organisation", "company", "university", "office", "empire")  # may answer "who"
_LEADING_HEADS = """river lake loch gulf strait mount mt isle battle treaty hms uss university department bank
    secretary""".split()
_FILLERS = frozenset("is was are were s the a an name names of type kind sort other one called title given".split())
_ENDS_OF_PHRASE = frozenset(
    """is was are were did does do has had have can could would will of in on at for from to by
    with that who which whose when where and you or took won gave made makes uses runs became
    lies lives live wrote sang plays holds forms""".split()
)


def asked_phrase(question: str) -> tuple[str, ...]:
    """The words that say what is asked for: `us state` in `In which US state is Reno?`."""
    for phrase in _asking_phrases(words(question)):
        return phrase
    return ()


def _asking_phrases(spelt: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for index, word in enumerate(spelt):
        if word in ("who", "whom", "whose", "where") and (index < 2 or index == len(spelt) - 1):
            yield (word.replace("whom", "who").replace("whose", "who"),)
        if word in ("what", "which") or (word in ("name", "this") and index == 0):
            rest = spelt[index + 1 :]
            start = next((place for place, other in enumerate(rest) if other not in _FILLERS), len(rest))
            phrase: list[str] = []
            for other in rest[start : start + 6]:
                if other in _ENDS_OF_PHRASE or (
                    phrase and (other in ("the", "a", "an") or other.endswith(("ed", "ring")))
                ):
                    break
                phrase.append(other)
            if "s" in phrase:  # "What is Rankin's occupation"
                phrase = phrase[phrase.index("s") + 1 :] if start else phrase[: phrase.index("s")]
            if phrase:
                yield tuple(phrase)
    yield from ((word,) for word in spelt if word in ("who", "where"))


def asked_kind(question: str) -> Kind | None:
    """In `film director`, the last known noun decides."""
    phrase = asked_phrase(question)
    if len(phrase) > 1 and phrase[-1] == "group" and phrase[-2] in ("ethnic", "island", "blood", "age"):
        phrase = phrase[:-1]
    for word in reversed(phrase):
        forms = {word, word.removesuffix("s"), re.sub("ies$", "y", word)}
        if kind := next((kind for kind in kinds().values() if forms & kind.asked), None):
            return kind
    return None


def is_proper(answer: str) -> bool:
    """Whether it is written as a name, with a capital on most words that matter."""
    spelt = [word for word in re.findall(r"[^\W\d][\w'’]*", answer) if word.lower() not in SMALL_WORDS]
    return sum(not word.islower() for word in spelt) > len(spelt) / 2


def looks_like_a_person(answer: str) -> bool:
    parts = answer.split()
    return 2 <= len(parts) <= 4 and is_proper(answer) and not re.search(r"[\d,&]|\b(?:[Tt]he|and|of|in)\b", answer)


def asks_for_a_title(question: str) -> bool:
    """A title can be any words at all: the film Chicago, the band Queen, the novel 1984."""
    asked = asked_kind(question)
    return asked is not None and asked.name in _TITLED


def kind_of(question: str, answer: str) -> Kind | None:
    """The kind, where words alone tell it."""
    asked = asked_kind(question)
    for_a_person = asked_phrase(question) == ("who",) or asked is kinds()["person"]
    listed = [
        kind for kind in kinds().values() if kind.place_of(answer) is not None and (kind.proper or not for_a_person)
    ]
    if asked in listed or (asks_for_a_title(question) and is_proper(answer)):
        return asked
    if listed and not (asked and asked.name in _NAMED_AFTER_OTHERS):
        return listed[0]
    last = words(answer)[-1:]
    if not is_proper(answer):
        headed = next((kind for kind in kinds().values() if not kind.proper and kind.heads.intersection(last)), None)
        return headed or (asked if asked and not asked.proper else None)
    ends = {*last, *(word for word in _key(answer).split()[:1] if word in _LEADING_HEADS)}
    headed = next((kind for kind in kinds().values() if ends & kind.heads), None)
    if headed and not (for_a_person and headed.name not in _CAN_ACT):
        return headed
    return asked if asked and (asked.proper or len(answer.split()) == 1) else None
