"""Editing a count or a measure, with every place that restates it."""

import math
import random
from collections.abc import Iterator
from itertools import combinations

import regex

from interp.core.matching.dates import MONTHS
from interp.data.conditions.context import Ineligible
from interp.data.conditions.sound import reasons
from interp.data.conditions.sound.amounts import Amount, amounts_in, amounts_of
from interp.data.conditions.sound.dates import YEAR
from interp.data.conditions.sound.editor import Draft, Editor, Unsuitable, capitalised_like, keeps_order
from interp.data.conditions.sound.texts import Change, Place, Texts, stems
from interp.data.conditions.substitutes import numbers

_SMALL = 31  # a whole number up to this is common enough to stand in a passage by chance
_ROUNDING = 0.03
_TRIED = 40
_QUANTITY = r"(?:about |approx\w*\.? |~|or |US)?[$£€−-]?\d[\d,.]*"
_UNIT = r"(?:[\s-]?[\p{L}%°/²³]+\d?){0,4}"
_IN_BRACKETS = rf"\s?\((?!\d{{4}}\b(?! ?\p{{Ll}})){_QUANTITY}[^()]{{0,40}}\)"  # but no year
_AFTER_OR = rf",? or {_QUANTITY} ?[\p{{L}}°%]+,?(?=\W)"
_RESTATED_AFTER = regex.compile(rf"{_UNIT}(?P<drop>{_IN_BRACKETS}|{_AFTER_OR})")
_RESTATED_BEFORE = regex.compile(rf"{_QUANTITY}{_UNIT}\s?\((?=(?:about |US)?[$£€]?\Z)")
_AMONG_RESTATEMENTS = regex.compile(rf"{_QUANTITY}{_UNIT}\s?\({_QUANTITY}{_UNIT}[,;] \Z")
_CLOSING_BRACKET = regex.compile(rf"{_UNIT}(?P<drop>(?:[;,][^()]{{0,30}})?\))")
_LIST = regex.compile(r"(?:[,;] [^,;.:]{1,60})*[,;]? and ")
_COMPARES = regex.compile(r"(?i)\b(?:than|from|between|of (?:which|the)|including|most|least|\w{3,}est|\w+creas\w+)\b")
_CLOCK = regex.compile(r"(?i) ?[ap]\.?m\b")
_COUNTED = regex.compile(r"(?i)\b(?:how many|number of) ((?:\w+ ?){1,2})")


class QuantityEditor(Editor):
    """Replaces the number wherever it counts the same thing, and converts or drops it in other units."""

    def __init__(self, texts: Texts, gold: Place) -> None:
        super().__init__(texts, gold)
        self._amounts = [amount for field in texts.fields for amount in amounts_in(field)]
        self._old = self._inside(gold)
        if not self._old:
            raise Ineligible(reasons.NO_SUBSTITUTE)
        values = [amount.value for amount in self._old]
        if any(amount.value == values[0] and amount.value > _SMALL for amount in amounts_of(texts.question)):
            raise Ineligible(reasons.IN_THE_QUESTION)
        alike = [mention for mention in texts.mentions if [one.value for one in self._inside(mention)] == values]
        self.gold = max(alike, key=self._aptness)
        self._old = self._inside(self.gold)
        self._about = texts.on_the_same_subject({self.gold.passage})
        counted = _COUNTED.search(texts.question)
        self._nouns = self._old[-1].nouns | (stems(counted[1]) if counted else set())
        if any(mention.passage in self._about and mention not in alike for mention in texts.mentions):
            raise Ineligible(reasons.MIXED_ANSWERS)
        self._occurrences = [self._inside(mention) for mention in alike] if len(values) > 1 else self._same_sense()
        self.mentions = [amount.place for occurrence in self._occurrences for amount in occurrence]
        self._about |= self.supporting
        self._dropped = [change for occurrence in self._occurrences for change in _restatements(occurrence)]
        untouched = [amount for amount in self._amounts if amount.place.passage in self._about]
        touched = [*self.mentions, *(change.place for change in self._dropped)]
        untouched = [amount for amount in untouched if not any(map(amount.place.overlaps, touched))]
        self._converted = [amount for amount in untouched if self._is_restated_by(amount)]
        self._others = [amount for amount in untouched if amount not in self._converted]
        self._check_dependents()

    def candidates(self, rng: random.Random) -> Iterator[str]:
        moved = (numbers.other_number(self.gold.text, rng, reach=attempt // 4) for attempt in range(_TRIED))
        return filter(self._keeps_its_rank, moved)

    def draft(self, substitute: str, rng: random.Random) -> Draft:
        new = amounts_of(substitute)
        if [amount.is_ordinal for amount in new] != [amount.is_ordinal for amount in self._old]:
            raise Unsuitable(reasons.NO_SUBSTITUTE)
        for before, after in zip(self._old, new, strict=True):
            changes_number = (before.value == 1) != (after.value == 1) and before.words and not before.is_ordinal
            if changes_number or after.value in self._compared_with(before):
                raise Unsuitable(reasons.WOULD_CONTRADICT)
        is_ranked = self._old[0].is_ordinal or self._old[0].label or _COMPARES.search(self.gold.sentence().text)
        if is_ranked and not self._keeps_its_rank(substitute):
            raise Unsuitable(reasons.WOULD_CONTRADICT)
        changes = [change for occurrence in self._occurrences for change in _renumbered(occurrence, new)]
        changes += [_scaled(amount, new[0].value / self._old[0].value) for amount in self._converted]
        counterparts = {}
        for answer in self.texts.answers:
            own = amounts_of(answer)
            if [amount.value for amount in own] == [amount.value for amount in self._old]:
                counterparts[answer] = _with_changes(answer, _renumbered(own, new))
        spelt = _with_changes(self.gold.text, _renumbered(amounts_of(self.gold.text), new))
        return Draft([*changes, *self._dropped], counterparts, spelt)

    def _keeps_its_rank(self, substitute: str) -> bool:
        """Among the other numbers of the same thing. A file's substitute need not, unless the text compares them."""
        pairs = zip(self._old, amounts_of(substitute), strict=False)
        return all(keeps_order(old.value, new.value, self._compared_with(old)) for old, new in pairs)

    def _inside(self, mention: Place) -> list[Amount]:
        return [amount for amount in self._amounts if amount.place.overlaps(mention)]

    def _aptness(self, mention: Place) -> tuple[bool, bool, int]:
        """The mention that answers the question stands in the sentence that is most like it."""
        is_gold = self.texts.passages[mention.passage].role == "gold"
        in_common = len(self.texts.asked & stems(mention.sentence().text))
        return is_gold, not self._inside(mention)[0].is_in_a_date, in_common

    def _same_sense(self) -> list[list[Amount]]:
        """The places where the answer's number counts what it counts in the answer."""
        (answer,) = self._old
        is_rare = abs(answer.value) > _SMALL or not answer.value.is_integer()
        found = []
        for amount in (amount for amount in self._amounts if amount.value == answer.value):
            is_about = amount.place.passage in self._about
            counts_the_same = bool(amount.nouns & self._nouns) or not (amount.nouns or answer.nouns)
            if amount.is_ordinal != answer.is_ordinal or amount.is_in_a_date != answer.is_in_a_date:
                is_the_same = counts_the_same or amount.label or answer.label or amount.place.before.endswith("No. ")
                if is_about and is_the_same and not amount.is_in_a_date:  # "the seventh season" of seven
                    raise Ineligible(reasons.WOULD_SURVIVE)
            elif amount == answer or counts_the_same or (is_about and is_rare):
                found.append([amount])
            elif _may_refer_back(amount, answer):
                raise Ineligible(reasons.WOULD_SURVIVE)
        return found

    def _is_restated_by(self, other: Amount) -> bool:
        size = self._old[0].size
        if len(self._old) > 1 or not (size and size[1] and other.size and other.size[0] == size[0]):
            return False
        return other.unit[:2] != self._old[0].unit[:2] and _is_about(other.size[1], size[1])

    def _compared_with(self, answer: Amount) -> list[float]:
        """The other numbers of the same thing, in the answer's unit."""
        sentence = answer.place.sentence()
        values = []
        for other in (other for other in self._others if other.is_in_a_date == answer.is_in_a_date):
            if answer.size and answer.value and other.size and other.size[0] == answer.size[0]:
                values.append(other.size[1] / answer.size[1] * answer.value)
            elif other.nouns & self._nouns or (other.place.overlaps(sentence) and not other.size):
                values.append(other.value)
        return [value for value in values if value != answer.value]

    def _check_dependents(self) -> None:
        """Refuse a number that a reader could work out from the rest."""
        answer = self._old[-1]
        dropped = [amount.value for change in self._dropped for amount in amounts_of(change.place.text)]
        is_repeated = any(other.value in dropped and other.value > _SMALL for other in self._others)
        is_rounded = answer.value > 100 and any(_is_about(value, answer.value) for value in self._compared_with(answer))
        names_a_month = bool(set(self.gold.text.lower().split()) & set(MONTHS))
        is_on_another_scale = answer.is_a_temperature and any(
            other.is_a_temperature and _are_one_temperature(answer.value, other.value) for other in self._others
        )
        is_one_of_several_units = bool(_AMONG_RESTATEMENTS.search(answer.place.before)) and not self._dropped
        if is_one_of_several_units:
            raise Ineligible(reasons.WOULD_SURVIVE)
        if is_repeated or is_rounded or is_on_another_scale or (names_a_month and not self._has_one_date()):
            raise Ineligible(reasons.WOULD_SURVIVE)
        is_one_of_several_times = _CLOCK.match(answer.place.after) and any(
            _CLOCK.match(one.place.after) for one in self._others
        )
        if (
            is_one_of_several_times
            or self._follows_from_years(answer)
            or self._is_a_sum(answer)
            or self._is_listed(answer)
        ):
            raise Ineligible(reasons.WOULD_CONTRADICT)

    def _has_one_date(self) -> bool:
        return not any(other.is_in_a_date and other.value <= _SMALL for other in self._others)

    def _follows_from_years(self, answer: Amount) -> bool:
        years = {int(place.text[:4]) for place in self.texts.find(YEAR, self.supporting)}
        if "centu" in answer.nouns:
            return bool(years)
        is_a_span = bool({"year", "age", "aged", "old", "seaso"} & (answer.nouns | self.texts.asked))
        return is_a_span and any(
            year + answer.value + slack in years for year in years for slack in (0, 1) if answer.value
        )

    def _is_a_sum(self, answer: Amount) -> bool:
        """As nine is of `a chair and eight others`, or 40% is of what 60% leaves."""
        own = [other for other in self._others if other.place.passage == answer.place.passage]
        values = [other.value for other in own if not (other.is_in_a_date or other.is_ordinal)][:20]
        if answer.nouns & {"%", "perce"}:
            return any(math.isclose(value + answer.value, 100) for value in values)
        sentence = answer.place.sentence()
        in_the_sentence = [other.value for other in own if other.place.overlaps(sentence)]
        sums = (sum(parts) for count in (2, 3, 4) for parts in combinations(values, count))
        return not answer.is_ordinal and (answer.value - 1 in in_the_sentence or answer.value in sums)

    def _is_listed(self, answer: Amount) -> bool:
        """Whether a list of just that many things follows it."""
        if answer.is_ordinal or answer.size or not 2 <= answer.value <= _SMALL:
            return False
        for mention in self.mentions:
            rest = mention.sentence().end if answer.value == 2 else mention.end + 500
            lists = _LIST.findall(mention.field.text[mention.end : rest])
            lengths = {len(regex.findall(r"[,;] (?!and )", one)) + 2 for one in lists}
            if lengths & {answer.value, answer.value + 1} or max(lengths, default=0) > 5:
                return True
        return False


def _may_refer_back(amount: Amount, answer: Amount) -> bool:
    """The same number in the answer's sentence, or without a noun in its passage: `all three`."""
    is_bare = amount.place.passage == answer.place.passage and not amount.nouns
    return is_bare or amount.place.overlaps(answer.place.sentence())


def _are_one_temperature(first: float, second: float) -> bool:
    """In Celsius and in Fahrenheit, whichever is which."""
    return min(abs(first * 1.8 + 32 - second), abs(second * 1.8 + 32 - first)) < 2


def _is_about(value: float, other: float) -> bool:
    return math.isclose(value, other, rel_tol=_ROUNDING)


def _restatements(occurrence: list[Amount]) -> Iterator[Change]:
    """Drop the feet of `820 metres (2,690 ft)`, or of `2,690 ft (820 metres)`."""
    first = occurrence[0].place
    last = occurrence[-1].place
    outer = _RESTATED_BEFORE.search(first.before)
    closing = _CLOSING_BRACKET.match(last.after)
    if outer and closing and not YEAR.fullmatch(outer[0].split()[0]):
        offset = first.start - len(first.before)
        yield Change(Place(first.field, offset + outer.start(), offset + outer.end()), "")
    else:
        closing = _RESTATED_AFTER.match(last.after)
    if closing:
        yield Change(Place(last.field, last.end + closing.start("drop"), last.end + closing.end("drop")), "")


def _renumbered(old: list[Amount], new: list[Amount]) -> list[Change]:
    changes = []
    for before, after in zip(old, new, strict=True):
        text = after.place.text.lower()
        if before.place.text.isdecimal() and text[0].isalpha() and after.value > _SMALL:  # no "AD four hundred"
            text = f"{after.value:.0f}"
        changes.append(Change(before.place, capitalised_like(before.place.text, text)))
    return changes


def _scaled(amount: Amount, factor: float) -> Change:
    written = amount.place.text
    decimals = len(written.partition(".")[2].partition(" ")[0])
    value = amount.value * factor
    grouping = "," if "," in written else ""
    return Change(amount.place, f"{value:{grouping}.{max(decimals, int(value < 10))}f}")


def _with_changes(text: str, changes: list[Change]) -> str:
    for place, new in reversed(changes):
        text = text[: place.start] + new + text[place.end :]
    return text
