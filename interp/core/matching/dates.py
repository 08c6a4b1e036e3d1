"""Dates with a month's name, and the other ways to write each."""

from typing import NamedTuple

import regex

from interp.core.text import fold

MONTHS = "january february march april may june july august september october november december".split()

_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|{'|'.join(month[:3] for month in MONTHS)}|sept)\.?"
_YEAR = r"(?P<year>[0-9]{4})"
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day[\s,]+)?"
_DATE = regex.compile(
    rf"""(?:(?:on|in)\s+)?{_WEEKDAY}(?:the\s+)?
        (?: {_DAY}\s+(?:of\s+)?{_MONTH}(?:[\s,]+{_YEAR})?
          | {_MONTH}\s+(?:the\s+)?{_DAY}(?:[\s,]+{_YEAR})?
          | {_MONTH}[\s,]+(?:of\s+)?{_YEAR}
          | {_YEAR}-(?P<month_number>0[1-9]|1[0-2])-{_DAY}
        )\.?""",
    regex.VERBOSE,
)


class Date(NamedTuple):
    year: int | None
    month: int  # from 1
    day: int | None

    def agrees_with(self, other: "Date") -> bool:
        """Whether one of the two says all that the other says."""
        shared = {part for part in enumerate(self) if part[1]} & {part for part in enumerate(other) if part[1]}
        return len(shared) == min(sum(map(bool, self)), sum(map(bool, other)))

    def spellings(self) -> list[str]:
        name = MONTHS[self.month - 1]
        months = {name, name[:3], "sept" if self.month == 9 else name}
        if self.day is None:
            return [f"{month} {of}{self.year}" for month in months for of in ("", "of ")]
        year = self.year or ""
        orders = ("{month} {day}", "{day} {month}", "{day} of {month}")
        written = [
            f"{order.format(month=month, day=day)} {year}".strip()
            for order in orders
            for month in months
            for day in (self.day, f"{self.day}th")
        ]
        return [*written, f"{year}-{self.month}-{self.day}"] if year else written


def date_of(text: str) -> Date | None:
    """The date that is the whole of `text`. One in digits is read only with its year first, since 1/2 is ambiguous."""
    found = _DATE.fullmatch(fold(text).strip())
    if not found:
        return None
    if found["month_number"]:
        month = int(found["month_number"])
    else:
        month = [name[:3] for name in MONTHS].index(found["month"][:3]) + 1
    return Date(int(found["year"]) if found["year"] else None, month, int(found["day"]) if found["day"] else None)
