"""Other years, dates and numbers, spelt in the format of the original."""

import calendar
import random
import re
from collections.abc import Sequence

from interp.core.text import words

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()
_TIMES = ["never", "once", "twice", "three times", "four times", "five times"]
_MONTHS = "january february march april may june july august september october november december".split()
_SHORT_MONTHS = [month[:3] for month in _MONTHS]
_ROMAN = dict(zip("C XC L XL X IX V IV I".split(), (100, 90, 50, 40, 10, 9, 5, 4, 1), strict=True))

_PIECE = re.compile(
    r"""(?P<numeric_date>\b\d{4}-\d\d-\d\d\b|\b\d\d?[/.]\d\d?[/.]\d{4}\b)
      | (?P<clock>\b\d\d?:\d\d(?::\d\d)?)
      | (?P<digits>\d{1,3}(?:,\d{2,3}){0,6},\d{3}(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?)(?P<suffix>(?:st|nd|rd|th|'?s)\b)?
      | (?P<word>[^\W\d]+)""",
    re.VERBOSE | re.IGNORECASE,
)
_QUALIFIERS = set(
    """a an the of in on at by to and or from between since until before after during about around
    approximately c circa over under up than more less least nearly almost early mid late bc bce
    ad ce b d am pm p m st nd rd th hundred thousand million billion trillion percent per cent
    century season series episode chapter amendment article section grade age year years month
    months week weeks day days hours minutes seconds utc""".split()
    + [day.lower() for day in calendar.day_name]
)
_ASKS_FOR_NUMBER = re.compile(
    r"^when\b|\bwhen\W*$|\bhow (?:many|much|long|old|far|tall|high|big|fast|deep|often|large|wide)\b"
    r"|\b(?:what|which) (?:year|date|day|month|century|decade|age|time|number|percent|season|episode)",
    re.IGNORECASE,
)


def value_of(word: str) -> int | None:
    """The number that one folded word names: `5`, `5th`, `five` or `fifth`."""
    if found := re.fullmatch(r"([0-9]{1,18})(?:st|nd|rd|th)?", word):
        return int(found[1])
    if word in _TENS:
        return 20 + 10 * _TENS.index(word)
    return next((names.index(word) for names in (_SMALL, _ORDINALS) if word in names), None)


def is_roman(word: str) -> bool:
    return bool(word) and bool(re.fullmatch(r"(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})", word.upper()))


def is_numeric(answer: str, question: str = "") -> bool:
    """Whether the answer is at heart a year, date or number, and not a name that holds one."""
    pieces = list(_PIECE.finditer(answer))
    numeric = [piece for piece in pieces if not piece["word"] or _is_number_word(piece["word"].lower())]
    others = [piece["word"] for piece in pieces if piece not in numeric and piece["word"].lower() not in _QUALIFIERS]
    if not numeric:
        return _ends_in_roman(answer) and not re.search(
            r"\b(who|whom|king|queen|monarch|war)\b", f"{question} {answer}".lower()
        )
    if not others:
        return True
    has_digits = any(not piece["word"] for piece in numeric)
    if _ASKS_FOR_NUMBER.search(question) and (has_digits or len(others) <= 2):
        return True
    if re.match(r"who\b", question, re.IGNORECASE):
        return False
    if has_digits:  # a quantity with its unit, or one of a numbered series: Apollo 11, M62
        return len(others) <= 3 and (len(others) == 1 or not any(word.istitle() and len(word) > 2 for word in others))
    return len(others) == 1 and others[0].islower()


def _is_number_word(word: str) -> bool:
    return word in _MONTHS or word in _TIMES[1:] or value_of(word) is not None


def _ends_in_roman(answer: str) -> bool:
    last = answer.rpartition(" ")[2]
    return len(last) > 1 and last.isupper() and is_roman(last)


def other_number(answer: str, rng: random.Random, reach: int = 0) -> str:
    """`answer` with each of its numbers moved. A larger `reach` allows moves that are further off."""
    if _ends_in_roman(answer) and not re.search(r"\d", answer):
        start, _, numeral = answer.rpartition(" ")
        number, step = _from_roman(numeral), rng.choice((-1, 1)) * rng.randint(1, 3 + reach)
        return f"{start} {_to_roman(number + (step if number + step > 0 else -step))}".lstrip()
    return _Mover(answer, rng, reach).moved()


class _Mover:
    """Moves all the numbers of one answer the same way, so that ranges and conversions still hold."""

    def __init__(self, answer: str, rng: random.Random, reach: int) -> None:
        self.answer = answer
        spelt = words(answer)
        self.has_digits = bool(re.search(r"\d", answer))
        self.is_date = any(word in _MONTHS or (word in _SHORT_MONTHS and self.has_digits) for word in spelt)
        self.step = rng.choice((-1, 1)) * rng.randint(1, 3 + reach)
        self.months = rng.randint(2, 10)
        days = [int(day) for day in re.findall(r"(?<!\d)(?:[0-2]?\d|3[01])(?!\d)", answer)] or [1]
        self.days = rng.choice([step for step in range(1 - min(days), 29 - max(days)) if step] or [0])
        self.factor = rng.choice((rng.uniform(0.55, 0.85), rng.uniform(1.2, 1.6)))
        years = [int(year) for year in re.findall(r"(?<![\d,.])(?:1\d|20)\d\d(?![\d]|[,.]\d)", answer)]
        # Recent years move back: a passage about the past cannot name a year to come.
        self.years = rng.randint(2, 12 + reach) * (-1 if max(years, default=0) > 2000 else rng.choice((-1, 1)))
        numbers = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", answer.replace(",", ""))]
        self.counts_in_steps = max((number for number in numbers if number not in years), default=0) <= 20
        values = numbers + [value for word in spelt if word.isalpha() and (value := value_of(word)) is not None]
        if min(values, default=99) + self.step < (2 if 1 not in values else 1):  # no "1 seasons", nothing below 1
            self.step = abs(self.step)
        if max(numbers, default=0) * self.factor >= 100 >= max(numbers, default=0) and re.search(
            r"%|per ?cent", answer
        ):
            self.factor = rng.uniform(0.55, 0.85)

    def moved(self) -> str:
        return _PIECE.sub(self._piece, self.answer)

    def _piece(self, piece: re.Match[str]) -> str:
        if piece["numeric_date"]:
            return re.sub(r"\d+", lambda part: self._date_part(part[0]), piece[0])
        if piece["clock"]:
            hours, rest = piece[0].split(":", 1)
            return f"{_padded_like(hours, (int(hours) + abs(self.step) - 1) % 12 + 1)}:{rest}"
        if piece["word"]:
            return self._word(piece["word"], self.answer[: piece.start()])
        suffix = piece["suffix"] or ""
        digits = self._digits(piece["digits"], suffix.lower(), self.answer[: piece.start()], self.answer[piece.end() :])
        if suffix.lower() in ("st", "nd", "rd", "th"):
            number = int(float(digits.replace(",", "")))
            suffix = _cased_like(suffix, ordinal_ending(number))
        return digits + suffix

    def _date_part(self, part: str) -> str:
        moved = int(part) + self.years if len(part) == 4 else (int(part) + self.months - 1) % 12 + 1
        return f"{moved:0{len(part)}d}"  # up to 12, so that it is valid as day and as month

    def _digits(self, digits: str, suffix: str, before: str, after: str) -> str:
        if not digits.isdecimal() or len(digits) > 4:
            return self._quantity(digits)
        number = int(digits)
        if suffix.endswith("s") and number % 10 == 0:  # a decade
            moved = number + 10 * (-abs(self.step) if number > 1980 or 60 < number < 100 else self.step)
            return f"{moved:0{len(digits)}d}"
        if len(digits) == 2 and re.search(r"(?:1\d|20)\d\d\s?[-–/]\s?$", before):  # 1971-72
            return f"{(number + self.years) % 100:02d}"
        has_unit = re.match(r"\s*(?!and|to|or|in|at|on|season|ad\b|ce\b)[a-z%]", after) or before.endswith(
            ("$", "£", "€")
        )
        if 1000 <= number < 2100 and (number % 100 or not has_unit):
            return str(number + self.years)
        if self.is_date:
            return _padded_like(digits, number + (self.days if number <= 31 else self.years))
        if self.counts_in_steps or (suffix and number <= 30):
            return _padded_like(digits, number + (-abs(self.step) if suffix and number > 17 else self.step))
        return self._quantity(digits)

    def _quantity(self, digits: str) -> str:
        whole, _, fraction = digits.replace(",", "").partition(".")
        count = int((whole + fraction)[:300])
        # A round number stays as round, but keeps two digits to differ in.
        unit = 1 if fraction else 10 ** max(0, min(len(whole) - len(whole.rstrip("0")), len(whole) - 2))
        moved = round(count * self.factor / unit) * unit
        if moved in (0, count):
            moved = count + unit
        integer, decimals = divmod(moved, 10 ** len(fraction))
        return (f"{integer:,}" if "," in digits else str(integer)) + (
            f".{decimals:0{len(fraction)}d}" if fraction else ""
        )

    def _word(self, word: str, before: str) -> str:
        lower = word.lower()
        for names in (_MONTHS, _SHORT_MONTHS if self.is_date else ()):
            if lower in names:
                return _cased_like(word, names[(names.index(lower) + self.months) % 12])
        if lower in _TENS:
            return _cased_like(word, _other(_TENS, lower, self.step, 0))
        for names in (_SMALL, _ORDINALS, _TIMES):
            if lower in names and not (lower == "second" and self.has_digits):
                after_tens = bool(set(words(before)[-1:]) & set(_TENS))
                return word if after_tens else _cased_like(word, _other(names, lower, self.step, 1))
        return word


def _other(names: Sequence[str], word: str, step: int, lowest: int) -> str:
    index = names.index(word)
    allowed = range(lowest, len(names))
    return names[next((moved for moved in (index + step, index - step) if moved in allowed), (index + 1) % len(names))]


def _padded_like(model: str, number: int) -> str:
    return str(number).zfill(len(model) if model[0] == "0" else 1)


def ordinal_ending(number: int) -> str:
    return "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def _cased_like(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.capitalize() if model[0].isupper() else word


def _to_roman(number: int) -> str:
    numeral = ""
    for letters, value in _ROMAN.items():
        count, number = divmod(number, value)
        numeral += letters * count
    return numeral


def _from_roman(numeral: str) -> int:
    return next(number for number in range(1, 100) if _to_roman(number) == numeral)
