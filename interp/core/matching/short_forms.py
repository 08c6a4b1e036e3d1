"""Answers that are right only where they are all that is said, as `six` is for `six seasons`.

Inside a longer text such words could be about anything, so they are no mentions, and are never edited.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import regex

from interp.core.matching import english
from interp.core.matching.dates import date_of
from interp.core.matching.english import CAPITALISED
from interp.core.matching.spellings import spellings_of
from interp.core.matching.tokens import tokens_of
from interp.core.text import fold

_LONGEST = 200  # characters
_NAME = rf"{CAPITALISED}(?: {CAPITALISED})*"
_NAME_OF_SEVERAL_WORDS = rf"{CAPITALISED}(?:,? \p{{Lu}}[\p{{L}}'’-]*)+"
_FEATURES = "River|Ocean|Sea|Lake|Mount|Mountains|Desert|Islands?"
_ADJECTIVE = r"[\p{L}-]{3,}(?:al|ous|ic|ive|ary|ory|ular|ited|ated)"
_NO_UNIT = r"(?!(?:hundred|thousand|[mb]illion|trillion|bce?|ago|pm|am)\b)"
# Each pattern's group is a short form of the answer that the pattern matches as a whole.
_SHORTENINGS = [
    regex.compile(pattern)
    for pattern in (
        rf"({_NAME}) ?, {_NAME}",  # Landover, Maryland
        rf"(?:{_NAME}) in ({_NAME_OF_SEVERAL_WORDS})",  # FedExField in Landover, Maryland
        rf"({_NAME_OF_SEVERAL_WORDS}) (?:in|of) (?:the )?{_NAME}",  # Afonso IV of Portugal
        rf"(?:[Tt]he )?({_NAME}) (?:{_FEATURES})",  # Kanawha River
        rf"(?:[Tt]he )?(?:{_FEATURES}) ({_NAME})",  # Mount Everest
        rf"({_ADJECTIVE}) \p{{Ll}}+",  # subdural hematoma
        rf"({_ADJECTIVE} \p{{Ll}}+) \p{{Ll}}+",  # virtual reality simulator
    )
]
_TWO_NAMES = regex.compile(rf"{CAPITALISED} {CAPITALISED}")
_QUANTITY = regex.compile(rf"[$£€] ?(?P<amount>.+)|(?P<amount>.+?)(?: ?%| {_NO_UNIT}\p{{Ll}}{{2,}})")


def is_short_form(said: str, alias: str) -> bool:
    """Whether `said`, as a whole, is the alias or one of its short forms."""
    said = " ".join(said.split()).rstrip(" .")
    if not said or max(len(said), len(alias)) > _LONGEST:
        return False
    if said.casefold() == alias.strip().casefold():  # also for A or *, which have no tokens
        return True
    return (
        _letters(said) in _short_forms(alias)
        or _is_the_same_date(said, alias)
        or _is_the_same_person(said, alias)
        or _is_reordered(said, alias)
    )


def _keys(text: str) -> list[str]:
    return [token.key for token in tokens_of(fold(text))]


@lru_cache(maxsize=256)
def _letters(text: str) -> str:
    """Equal for texts that differ only in spacing, punctuation and a leading article."""
    return "".join(_keys(re.sub(r"^(?:an?|An) (?=\w\w)", "", text)))


@lru_cache(maxsize=4096)
def _short_forms(alias: str) -> frozenset[str]:
    spellings = spellings_of(alias)
    whole = [spelling.text for spelling in spellings if not spelling.lower_case_only]
    shortened = [short for text in whole for short in _shortened(text)]
    plurals = [spelling.text for spelling in spellings if alias.rpartition(" ")[2].islower()]
    return frozenset(map(_letters, [*whole, *shortened, *plurals])) - {""}


def _shortened(text: str) -> Iterator[str]:
    for pattern in _SHORTENINGS:
        if found := pattern.fullmatch(text):
            yield found[1]
    if (quantity := _QUANTITY.fullmatch(text)) and not date_of(text):
        amount = list(tokens_of(fold(quantity["amount"])))
        if len(amount) == 1 and amount[0].is_number:
            yield quantity["amount"]


def _is_the_same_date(said: str, alias: str) -> bool:
    """A day or a year more or less. A year alone does not give a date."""
    given = date_of(said)
    wanted = given and date_of(alias)
    return bool(given and wanted and given.agrees_with(wanted))


def _is_the_same_person(said: str, alias: str) -> bool:
    """The same surname after the same first name, or after its start: `Chris Lloyd`. Middle names may be added."""
    if not _TWO_NAMES.fullmatch(english.without_middle_names(alias) or alias):
        return False
    if not regex.fullmatch(r"[\p{L}\p{M}'’. -]+", said):
        return False
    given = regex.findall(r"[\p{L}'-]+", fold(said))
    wanted = regex.findall(r"[\p{L}'-]+", fold(alias))
    if not (2 <= len(given) <= 4 and given[-1] == wanted[-1] and english.could_name_a_person(f"{said} {alias}")):
        return False
    if len(given) > 2 and len(wanted) > 2 and given[1][0] != wanted[1][0]:
        return False
    shorter, longer = sorted((given[0], wanted[0]), key=len)
    # One letter more is another name, as Daniela is beside Daniel.
    return longer == shorter or (longer.startswith(shorter) and 3 <= len(shorter) <= len(longer) - 3)


def _is_reordered(said: str, alias: str) -> bool:
    """`Jerry and Tom` for `Tom and Jerry`, and `vehicle speed` for `speed of a vehicle`."""
    if re.search(r" and | & ", alias):
        given, wanted = (sorted(map(_letters, re.split(r",? and |,? & |, ", text))) for text in (said, alias))
        return given == wanted
    head, of, owner = alias.partition(" of ")
    return bool(of) and _letters(said) == _letters(owner) + _letters(head)
