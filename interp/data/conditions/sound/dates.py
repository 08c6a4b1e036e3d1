"""Editing a year or a date, so that all the dates around it keep their order and their distances."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import regex

from interp.core.matching.dates import MONTHS, Date
from interp.core.matching.tokens import tokens_of
from interp.core.text import fold
from interp.data.conditions.context import Ineligible
from interp.data.conditions.sound import reasons
from interp.data.conditions.sound.editor import Draft, Editor, Unsuitable, keeps_order
from interp.data.conditions.sound.texts import Change, Field, Place, Texts
from interp.data.conditions.substitutes.numbers import ordinal_ending
from interp.data.records import Passage

_LATEST_YEAR = 2024  # a passage about the past cannot name a year to come
_NEAR = 3  # years. Events this close belong together, so they move together.
_COUNTED = r"m|km|ft|kg|metres|meters|feet|miles|years|people|men|copies|points|runs|acres|tons|seats|votes"
YEAR = regex.compile(
    rf"""(?<![\d$£€\#]|\d,)(?P<year>1\d{{3}}|20\d\d)(?![\d%]|[.,]\d{{3}}|\ (?:{_COUNTED})\b)
         (?:(?P<decade>(?<=0)'?s\b)|[-–/](?P<short>\d\d)(?!\d|[-–/]\d|\ \p{{Lu}}\p{{Ll}}+\ \d))?""",
    regex.VERBOSE,
)
_MONTH = "|".join([*(month.capitalize() for month in MONTHS), *(month[:3].capitalize() for month in MONTHS), "Sept"])
_DAY = r"(?P<day>[0-3]?\d(?:st|nd|rd|th)?)"
_DATE = regex.compile(
    rf"""(?: (?<![\w,.]){_DAY}\s+(?:of\s+)?(?P<month>{_MONTH})\b
           | \b(?P<month>{_MONTH})\.?\s+{_DAY}\b
           | \b(?P<month>{_MONTH})(?=\.?[\s,]+(?:of\s+)?\d{{4}})
           | (?<=\b(?i:in|of|by|until|since|late|early|that|from|to)\s)(?P<month>{_MONTH})\b(?!\s\p{{Lu}})
         )(?:\.?[\s,]+(?:of\s+)?(?P<year>\d{{4}}))?""",
    regex.VERBOSE,
)
_SPAN_OF_YEARS = regex.compile(
    r"(?i)\b(?:aged?|years?|decades?|anniversary|\w*centen\w+|jubilee|birthday|annual|old)\b"
)
_SPAN_OF_DAYS = regex.compile(
    r"(?i)\b(?:days?|weeks?|weekend|months?|spring|summer|autumn|fall|winter|christmas|easter|eve)\b|\d ?[-–] ?\d\d?,"
)
_CENTURY = regex.compile(r"(?i)\b(?:\d\d|\w+teen|twentie|twenty-fir)(?:st|nd|rd|th)[ -]centur")
_DECADE_IN_WORDS = regex.compile(r"(?i)\b(?:twent|thirt|fort|fift|sixt|sevent|eight|ninet)ies\b")
_SHORT_YEAR = regex.compile(r"(?<=\s)['’]\d\d\b(?!s)")
_ASKS_FOR_AN_AMOUNT = regex.compile(r"(?i)\bhow (?:many|much|far|tall|high|deep)\b|\bnumber of\b|\bpopulation\b")


class _Move(NamedTuple):
    years: int
    moves_every_year: bool
    month: int | None = None  # that of the answer's date afterwards
    day: int | None = None


def is_dated(question: str, answer: str) -> bool:
    return bool(YEAR.search(answer)) and not _ASKS_FOR_AN_AMOUNT.search(question)


class DateEditor(Editor):
    """Moves the answer's year. Where an age or a close year depends on it, every year on the subject moves too."""

    def __init__(self, texts: Texts, gold: Place) -> None:
        super().__init__(texts, gold)
        self.mentions = texts.mentions
        if not all(YEAR.search(mention.text) for mention in self.mentions):
            raise Ineligible(reasons.MIXED_ANSWERS)
        self._year = _years(gold.text)[0]
        self._answer_years = {year for mention in self.mentions for year in _years(mention.text)}
        self._about = texts.on_the_same_subject(self.supporting)
        self._year_places = list(texts.find(YEAR, self._about))
        self._stated = {year for place in self._year_places if not _is_decade(place) for year in _years(place.text)}
        self._decades = {int(place.text[:4]) for place in self._year_places if _is_decade(place)}
        self._centuries = {_century(place.text) for place in texts.find(_CENTURY, self._about)}
        self._date_places = list(texts.find(_DATE, self._about))
        dates = (date for mention in self.mentions if (date := _date(mention.text)) and date.year == self._year)
        self._date = max(dates, key=lambda date: bool(date.day), default=None)
        self._asked_years = set(_years(texts.question))
        self._names_a_decade = any(texts.find(_DECADE_IN_WORDS, self._about))
        self._has_spans_of_years = any(texts.find(_SPAN_OF_YEARS, self._about))
        self._has_spans_of_days = any(texts.find(_SPAN_OF_DAYS, self.supporting))

    def candidates(self, rng: random.Random) -> Iterator[str]:
        near = [years for years in range(-12, 13) if abs(years) > 1]
        is_decade = any(found["decade"] for found in YEAR.finditer(self.gold.text))
        moves = [*(() if is_decade else rng.sample(near, len(near))), *rng.sample([-20, -10, 10, 20], 4), -30]
        latest = max(self._stated, default=self._year)
        for years in (years for years in moves if years < 0 or latest + years <= _LATEST_YEAR):
            yield self._moved_text(self.gold.text, _Move(years, True, *self._other_day(rng)))
        if self._date:  # the question may name the year
            yield self._moved_text(self.gold.text, _Move(0, False, *self._other_day(rng)))

    def draft(self, substitute: str, rng: random.Random) -> Draft:
        wanted = _years(substitute)
        if not wanted:
            raise Unsuitable(reasons.NO_SUBSTITUTE)
        years = wanted[0] - self._year
        move = _Move(years, moves_every_year=not self._can_move_alone(years))
        date = _date(substitute) if self._date else None
        month, day = (date.month, date.day) if date else self._other_day(rng)
        move = move._replace(month=month, day=day)
        self._check(move)
        changes = [change for field in self.texts.fields for change in self._changes(field, move)]
        counterparts = {answer: self._moved_text(answer, move) for answer in self.texts.answers}
        return Draft(changes, {old: new for old, new in counterparts.items() if new != old}, substitute)

    def _can_move_alone(self, years: int) -> bool:
        others: list[float] = [*(self._stated - self._answer_years)]
        is_apart = all(abs(year - other) > _NEAR for year in self._answer_years for other in others)
        in_order = all(keeps_order(year, year + years, others) for year in self._answer_years)
        return not years or (is_apart and in_order and not self._has_spans_of_years)

    def _check(self, move: _Move) -> None:
        moved = {year: self._moved_year(year, move) for year in self._stated}
        if any(moved.get(year, year) != year for year in self._asked_years):
            raise Unsuitable(reasons.WOULD_CONTRADICT)
        if move.years and (self._answer_years & set(moved.values())):
            raise Unsuitable(reasons.WOULD_SURVIVE)
        if self._names_a_decade and any(old // 10 != new // 10 for old, new in moved.items()):
            raise Unsuitable(reasons.WOULD_CONTRADICT)
        for old, new in moved.items():
            decades = [
                (old // 10 * 10 == one, new // 10 * 10 == self._moved_decade(one, move)) for one in self._decades
            ]
            centuries = [(old // 100 == one, new // 100 == one) for one in self._centuries]
            if any(was_in != is_in for was_in, is_in in [*decades, *centuries]):
                raise Unsuitable(reasons.WOULD_CONTRADICT)
        if move.month and not self._can_move_to(move.month, move.day):
            raise Unsuitable(reasons.WOULD_CONTRADICT)

    def _other_day(self, rng: random.Random) -> tuple[int | None, int | None]:
        """Another month and day that keep the date's place in its year. Failing that, the same ones."""
        if not self._date:
            return None, None
        others = [month for month in range(1, 13) if month != self._date.month]
        for month in [*rng.sample(others, len(others)), *[self._date.month] * 6]:
            day = self._date.day and rng.choice([day for day in range(1, 29) if day != self._date.day])
            if self._can_move_to(month, day):
                return month, day
        return self._date.month, self._date.day

    def _can_move_to(self, month: int, day: int | None) -> bool:
        old = self._date
        assert old
        if (month, day or old.day) == (old.month, old.day):
            return True
        if self._has_spans_of_days:
            return False
        for other in filter(None, (_date(place.text) for place in self._date_places)):
            if other.year not in (None, old.year) or self._is_the_answer(other):
                continue
            if not keeps_order(old.month, month, [other.month]):
                return False
            if other.month == month and other.day and old.day and not keeps_order(old.day, day or 0, [other.day]):
                return False
        return True

    def _is_the_answer(self, date: Date) -> bool:
        """Also a part of it, such as its month and year."""
        answer = self._date
        if answer is None or date.month != answer.month or date.year not in (None, answer.year):
            return False
        return date.day is None or answer.day in (None, date.day)

    def _moved_year(self, year: int, move: _Move) -> int:
        return year + move.years if move.moves_every_year or year in self._answer_years else year

    def _moved_decade(self, decade: int, move: _Move) -> int:
        return decade if move.years % 10 else self._moved_year(decade, move)

    def _moved_text(self, text: str, move: _Move) -> str:
        texts = Texts("", (), [Passage("", text)])
        changes = self._changes(texts.fields[0]._replace(passage=0), move, is_in_a_passage=False) if text else ()
        return texts.changed(changes)[0][0].text

    def _changes(self, field: Field, move: _Move, *, is_in_a_passage: bool = True) -> Iterator[Change]:
        if is_in_a_passage and field.passage not in self._about:
            return
        for found in _DATE.finditer(field.text) if move.month else ():
            date = _date(found[0])
            if date and self._is_the_answer(date):
                yield Change(Place(field, *found.span()), self._moved_date(found, move))
        for found in YEAR.finditer(field.text):
            year = int(found["year"])
            if found["decade"]:
                moved = f"{self._moved_decade(year, move)}{found['decade']}"
            else:
                moved = str(self._moved_year(year, move))
            if found["short"]:
                moved += f"{found[0][4]}{self._moved_year(_years(found[0])[1], move) % 100:02d}"
            yield Change(Place(field, *found.span()), moved)
        for found in _SHORT_YEAR.finditer(field.text):
            year = next((year for year in self._stated if year % 100 == int(found[0][1:])), 1900 + int(found[0][1:]))
            yield Change(Place(field, *found.span()), f"{found[0][0]}{self._moved_year(year, move) % 100:02d}")

    def _moved_date(self, found: regex.Match[str], move: _Move) -> str:
        """In the order and the style in which it is written."""
        assert move.month
        month = MONTHS[move.month - 1].capitalize()
        parts = {"month": month if found["month"].lower() in MONTHS else month[:3]}
        if found["day"] and move.day:
            ending = "" if found["day"].isdecimal() else ordinal_ending(move.day)
            parts["day"] = f"{move.day}{ending}"
        if found["year"]:
            parts["year"] = str(self._moved_year(int(found["year"]), move))
        text = found[0]
        for name in sorted(parts, key=found.start, reverse=True):
            text = text[: found.start(name) - found.start()] + parts[name] + text[found.end(name) - found.start() :]
        return text


def _years(text: str) -> list[int]:
    years = []
    for found in YEAR.finditer(text):
        year = int(found["year"])
        years.append(year)
        if found["short"]:  # 1999-00 ends in 2000
            years.append(year + (int(found["short"]) - year) % 100)
    return years


def _is_decade(place: Place) -> bool:
    return place.text.endswith("s")


def _date(text: str) -> Date | None:
    """The first date with a month's name."""
    found = _DATE.search(f"in {text.title() if text.islower() else text}")
    if not found:
        return None
    month = [name[:3] for name in MONTHS].index(found["month"][:3].lower()) + 1
    day = int(found["day"].rstrip("stndrh")) if found["day"] else None
    return Date(int(found["year"]) if found["year"] else None, month, day)


def _century(text: str) -> int:
    """The hundreds of its years: 18 for the 19th."""
    number = next(tokens_of(fold(text)))
    return int(number.key.strip("\0")) - 1 if number.is_number else 0
