"""The kinds of answer that sound edits know, and the words that derive from a place's name."""

import tomllib
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from interp.core.text import words
from interp.data.conditions.substitutes import kinds as published
from interp.data.conditions.substitutes.kinds import Kind


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((resources.files(__package__) / "lexicon.toml").read_text(encoding="utf-8"))


@cache
def _own_kinds() -> dict[str, Kind]:
    return published.read_kinds(_table()["kinds"])


@cache
def kinds() -> dict[str, Kind]:
    return published.kinds() | _own_kinds()


def kind_of(question: str, answer: str) -> Kind | None:
    """As for the published edits, but for the kinds that are listed more fully here."""
    usual = published.kind_of(question, answer)
    if published.asks_for_a_title(question):
        return usual
    if usual and usual.place_of(answer) is not None and not usual.open:
        own = kinds()[usual.name]
        return own if own.place_of(answer) is not None else usual
    is_proper = published.is_proper(answer)
    listed = (kind for kind in _own_kinds().values() if kind.proper == is_proper and kind.place_of(answer) is not None)
    return next((kind for kind in listed if not kind.open), usual)


@lru_cache(maxsize=1024)
def kinds_listing(name: str) -> frozenset[str]:
    """The names of the kinds of which it is a member."""
    tables = (published.kinds(), _own_kinds())
    return frozenset(kind.name for table in tables for kind in table.values() if kind.place_of(name) is not None)


def other_names(kind: Kind, name: str) -> list[str]:
    """Every listed name of the same thing, such as `uk` and `britain`."""
    place = kind.place_of(name)
    return [other for other, own in kind.places.items() if own == place]


@cache
def _adjectives() -> dict[tuple[str, ...], tuple[str, ...]]:
    rows = [row.strip().split("/") for row in _table()["adjectives"].split(",")]
    return {words(place): (place, *adjectives) for place, *adjectives in rows}


def adjectives_of(place: str) -> tuple[str, ...]:
    """`Norwegian` for `Norway`. The usual one comes first."""
    return _adjectives().get(words(place), ())[1:]


@lru_cache(maxsize=1024)
def place_of_adjective(adjective: str) -> str | None:
    return next((row[0] for row in _adjectives().values() if adjective in row[1:]), None)


def occupation_words(occupation: str) -> tuple[str, ...]:
    """Its field, its adjective and its past tense. Those that it lacks are empty."""
    kind = kinds()["occupation"]
    place = kind.place_of(occupation)
    name = occupation if place is None else kind.members[place]
    rows = (row.split("/") for row in listed("occupations"))
    return next((tuple(row[1:]) for row in rows if row[0] == name), ("", "", ""))


@lru_cache(maxsize=1024)
def gender_of(name: str) -> str:
    """The list of first names that holds its first word: "women", "men" or, if neither does, ""."""
    return next((gender for gender in ("women", "men") if name.partition(" ")[0] in listed(gender)), "")


@cache
def listed(name: str) -> tuple[str, ...]:
    """One of the table's plain lists."""
    return tuple(" ".join(item.split()) for item in _table()[name].split(","))
