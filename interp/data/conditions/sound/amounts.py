"""The numbers in a text, each with what it counts or measures."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex

from interp.core.matching.dates import MONTHS
from interp.core.matching.english import FUNCTION_WORDS
from interp.core.matching.searchable import searchable
from interp.core.matching.tokens import NUMBER_MARK
from interp.data.conditions.sound.texts import Field, Place, stems

# For each dimension, the size of each unit, by its spellings. An area is in square metres.
_UNITS: dict[str, dict[str, float]] = {
    "length": {
        "m metre meter": 1,
        "km kilometre kilometer": 1000,
        "cm centimetre centimeter": 0.01,
        "mm millimetre millimeter": 0.001,
        "ft foot feet": 0.3048,
        "inch inche": 0.0254,
        "yd yard": 0.9144,
        "mi mile": 1609.344,
    },
    "mass": {
        "kg kilogram": 1,
        "tonne ton": 1000,
        "g gram": 0.001,
        "mg milligram": 1e-6,
        "lb pound": 0.4536,
        "oz ounce": 0.02835,
    },
    "time": {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "month": 2.63e6, "year": 3.156e7},
    "volume": {"l litre liter": 1, "ml millilitre milliliter": 0.001, "gallon": 3.785},
    "area": {"ha hectare": 10_000, "acre": 4047},
    "speed": {"km/h kph": 1, "mph": 1.609, "knot": 1.852},
}
_SIZES = {
    spelling: (dimension, size)
    for dimension, units in _UNITS.items()
    for spellings, size in units.items()
    for spelling in spellings.split()
}
_SQUARE = ("square", "sq")
_FOLLOWING = regex.compile(r"(?:[\s-]?(?:km/h|[\p{L}%°]+)){1,4}")
_LABEL = regex.compile(r"(?:(\p{L}+)\.?\s#?|([$£€]))\Z")
_NO_NOUNS = FUNCTION_WORDS | set("now then today here there still again also too already altogether".split())
_VAGUE = frozenset(
    "only just around approximately nearly almost least roughly has have had been won held total equals".split()
)


@dataclass(frozen=True)
class Amount:
    place: Place  # of the number alone
    value: float
    is_ordinal: bool

    @property
    def words(self) -> list[str]:
        """What it counts: the words after it, up to the first small one."""
        found = _FOLLOWING.match(self.place.after)
        spelt = regex.findall(r"km/h|[\p{L}%°]+", found[0].lower()) if found else []
        return spelt[: next((place for place, word in enumerate(spelt) if word in _NO_NOUNS), len(spelt))]

    @property
    def label(self) -> str:
        """What it numbers, as in `season 5`, or its currency."""
        found = _LABEL.search(self.place.before[-30:])
        word = (found[1] or found[2]).lower() if found else ""
        return "" if word in _NO_NOUNS or word in _VAGUE or word.endswith(("ed", "ing", "s")) else word

    @property
    def nouns(self) -> set[str]:
        signs = {sign for sign in (self.label, *self.words[:1]) if sign in "$£€%" and sign}
        return stems(" ".join([*self.words, self.label])) | signs

    @property
    def is_in_a_date(self) -> bool:
        is_year = 1000 <= self.value < 2100 and self.place.text.isdecimal() and not self.size
        return is_year or (self.value <= 31 and bool({self.label, *self.words[:1]} & set(MONTHS)))

    @property
    def size(self) -> tuple[str, float] | None:
        """Its dimension, and its value in that dimension's first unit."""
        known = _SIZES.get(self.unit) or _SIZES.get(self.unit.removesuffix("s"))
        if known and self.words[0] in _SQUARE:
            return "area", known[1] ** 2 * self.value
        return known and (known[0], known[1] * self.value)

    @property
    def unit(self) -> str:
        return next((word for word in self.words if word not in _SQUARE), "")

    @property
    def is_a_temperature(self) -> bool:
        return self.unit.startswith(("°", "degree"))


def amounts_in(field: Field) -> Iterator[Amount]:
    prepared = searchable(field.text)
    index = prepared.index
    keys = [index.keys[start:end] for start, end in zip(index.offsets, index.offsets[1:], strict=False)]
    for place, key in enumerate(keys):
        if key.startswith(NUMBER_MARK):
            is_ordinal = keys[place + 1 : place + 2] == ["th"] and index.starts[place + 1] == index.ends[place]
            span = prepared.unfolded((index.starts[place], index.ends[place + is_ordinal]))
            yield Amount(Place(field, *span), float(key.strip(NUMBER_MARK)), is_ordinal)


def amounts_of(text: str) -> list[Amount]:
    return list(amounts_in(Field(0, "text", text)))
