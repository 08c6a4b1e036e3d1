"""Editing a common noun or a phrase, such as a colour or an occupation."""

import random
from collections.abc import Iterator
from functools import cache

import regex

from interp.core.matching import Matcher
from interp.core.matching.english import FUNCTION_WORDS
from interp.core.text import fold, words
from interp.data.conditions.context import Ineligible
from interp.data.conditions.sound import given, lexicon, reasons
from interp.data.conditions.sound.editor import Draft, Editor, Unsuitable, capitalised_like
from interp.data.conditions.sound.texts import Change, Place, Texts, stems
from interp.data.conditions.sound.wording import (
    WORD,
    capitalised_word_after,
    capitalised_word_before,
    derived_words,
    derives_from,
    nearest_members,
    other_name_in_brackets,
    trimmed,
)
from interp.data.conditions.substitutes.kinds import Kind, asked_phrase

_LONGEST = 3  # words. A longer answer is a phrase, whose kind cannot be told.
_AS_A_VERB = regex.compile(r"\b(?:would|will|could|can|should|may|might|must)\s\Z")
_IRREGULAR = {"foot": "feet", "goose": "geese", "mouse": "mice", "wolf": "wolves", "sheep": "sheep", "deer": "deer"}
_CLOSE = 4  # places in the list of occupations
_ADJECTIVE = 1  # its place among `lexicon.occupation_words`
_OF_A_CAREER = regex.compile(r"(?i) (?:career|life|positions|activit|work|views|family|experience|debut|style)")
_NAME_GOES_ON = regex.compile(r"(?: \p{Lu}\p{L}+)+")


class NounEditor(Editor):
    """Replaces the noun in its number and its case. Accepted answers that name other things get other substitutes."""

    def __init__(self, texts: Texts, gold: Place) -> None:
        super().__init__(texts, gold)
        nouns = [self._listed_part(trimmed(mention)) for mention in texts.mentions]
        self._noun = self._listed_part(trimmed(gold)).text.lower()
        self._kind = self._kind_of(self._noun)
        in_names = [noun for noun in nouns if _is_in_a_name(noun, texts.question)]
        self.mentions = [noun for noun in nouns if noun not in in_names and not _means_something_else(noun)]
        if any(noun.passage in self.supporting for noun in in_names):
            raise Ineligible(reasons.OTHER_SENSE)
        is_ambiguous = self._noun in lexicon.listed("ambiguous")
        if is_ambiguous and not all(len(texts.asked & stems(one.sentence().text)) for one in self.mentions[1:]):
            raise Ineligible(reasons.OTHER_SENSE)
        plurals = regex.compile(rf"\b{regex.escape(self._noun)}s\b")  # the matcher leaves a short word's alone
        missed = [place for place in texts.find(plurals, self.supporting) if not any(map(place.overlaps, nouns))]
        self.mentions += missed
        nouns += missed
        self._things: dict[str, list[Place]] = {self._noun: []}
        for mention in self.mentions:
            self._things.setdefault(self._thing_named(mention.text), []).append(mention)
        if len(self._things) > 1 and any(self._kind_of(thing) is not self._kind for thing in self._things):
            raise Ineligible(reasons.MIXED_ANSWERS)
        if self._kind is None and len({len(words(mention.text)) for mention in self.mentions}) > 1:
            raise Ineligible(reasons.MIXED_ANSWERS)  # one phrase cannot stand for a phrase and for a part of it
        self._derived = self._derived_words(nouns)

    def candidates(self, rng: random.Random) -> Iterator[str]:
        return (_in_the_number_of(self._noun, member) for member in self._members_like(self._noun, rng))

    def fitted(self, substitute: str) -> str:
        noun = given.as_a_noun(substitute, self._noun, self._kind, self.texts)
        return _in_the_number_of(self._noun, noun) if lexicon.kinds_listing(noun) else noun

    def draft(self, substitute: str, rng: random.Random) -> Draft:
        stand_ins = {self._noun: substitute}
        for thing in list(self._things)[1:]:
            members = self._members_like(thing, rng)
            stand_ins[thing] = next((member for member in members if self._is_free(member, thing, stand_ins)), "")
        if not all(stand_ins.values()):
            raise Unsuitable(reasons.MIXED_ANSWERS)
        if not self._is_free(substitute, self._noun, {}):
            raise Unsuitable(reasons.WOULD_CONTRADICT)
        changes = []
        for thing, mentions in self._things.items():
            for mention in mentions:
                same_number = _is_plural(mention.text) == _is_plural(thing) and thing == self._noun
                new = stand_ins[thing] if same_number else _in_the_number_of(mention.text, stand_ins[thing])
                changes.append(Change(mention, _in_the_case_of(mention, new)))
                if bracket := other_name_in_brackets(mention):
                    changes.append(Change(bracket, ""))
            for place, slot in self._derived[thing]:
                derived = lexicon.occupation_words(stand_ins[thing])[slot]
                changes.append(Change(place, capitalised_like(place.text, derived)))
        named = {answer: self._thing_named(answer) for answer in self.texts.answers}
        others = {answer: stand_ins[thing] for answer, thing in named.items() if thing in list(stand_ins)[1:]}
        return Draft(changes, others, substitute)

    def _listed_part(self, mention: Place) -> Place:
        """The `green` of `green colour`, where that is an accepted answer by itself."""
        first = mention.text.split()[0]
        is_the_answer = self.texts.matcher.occurs_in(first) and lexicon.kinds_listing(first)
        if is_the_answer and not lexicon.kinds_listing(mention.text):
            return mention.at_least_float32(after=len(first) - len(mention.text))
        return mention

    def _members_like(self, noun: str, rng: random.Random) -> list[str]:
        """An occupation must suit the career that the passages describe, so only the closest ones will do."""
        kind = self._kind
        if kind is None or kind.name != "occupation":
            return nearest_members(kind, noun, rng) if kind else []
        place = kind.place_of(noun if kind.place_of(noun) is not None else noun.split()[-1])
        if place is None:
            return []
        close = kind.members[max(0, place - _CLOSE) : place + _CLOSE + 1]
        return [member for member in nearest_members(kind, kind.members[place], rng) if member in close]

    def _kind_of(self, noun: str) -> Kind | None:
        """Only where the noun is listed, or is short and the question names its kind."""
        kind = lexicon.kind_of(self.texts.question, noun)
        if kind is None or kind.proper:
            return None
        is_short = len(noun.split()) <= _LONGEST and FUNCTION_WORDS.isdisjoint(noun.split())
        is_asked = not kind.asked.isdisjoint(asked_phrase(self.texts.question)[-1:])
        return kind if kind.place_of(noun) is not None or (is_short and is_asked and not kind.open) else None

    def _thing_named(self, text: str) -> str:
        """The first spelling of the same thing: `director` is `film director`, and `actress` is `actor`."""
        noun = text.lower()
        own = set(words(_singular(noun)))
        for thing in self._things:
            other = set(words(_singular(thing)))
            places = {self._kind.place_of(noun), self._kind.place_of(thing)} if self._kind else {None}
            if own <= other or other <= own or (len(places) == 1 and None not in places):
                return thing
        return noun

    def _derived_words(self, nouns: list[Place]) -> dict[str, list[tuple[Place, int]]]:
        """`He began acting` gives an actor away. Each such word comes with its place among `occupation_words`."""
        heads = {words(thing)[-1] for thing in self._things if len(thing.split()) <= _LONGEST and words(thing)}
        if any(derives_from(word, head) for word in words(self.texts.question) for head in heads):
            if all(len(thing.split()) == 1 for thing in self._things):
                raise Ineligible(reasons.IN_THE_QUESTION)
            heads = {word for thing in self._things for word in words(thing)[:1]}  # "which acid?": "citric acid"
        about = self.texts.on_the_same_subject(self.supporting)
        mendable: dict[str, list[tuple[Place, int]]] = {thing: [] for thing in self._things}
        slots = {
            word: (thing, slot) for thing in self._things for slot, word in enumerate(lexicon.occupation_words(thing))
        }
        for place in derived_words(self.texts.find(WORD, about), heads - FUNCTION_WORDS):
            if any(map(place.overlaps, nouns)):
                continue
            thing, slot = slots.get(place.text.lower(), ("", 0))
            takes_an_object = place.text.endswith("ing") and place.after.startswith((" the ", " a "))
            if not thing or takes_an_object or (slot == _ADJECTIVE and not _OF_A_CAREER.match(place.after)):
                raise Ineligible(reasons.WOULD_SURVIVE)
            mendable[thing].append((place, slot))
        return mendable

    def _is_free(self, noun: str, thing: str, taken: dict[str, str]) -> bool:
        """Whether it has the derived words that are needed, and the passages do not use it for something else."""
        if not all(lexicon.occupation_words(noun)[slot] for _, slot in self._derived[thing]):
            return False
        is_listed = self._kind is not None and self._kind.place_of(noun) is not None
        matcher = Matcher(lexicon.other_names(self._kind, noun) if self._kind and is_listed else [noun])
        about = [self.texts.passages[index] for index in self.texts.on_the_same_subject(self.supporting)]
        is_used = any(passage.holds(matcher) for passage in about) or matcher.occurs_in(self.texts.question)
        return not (is_used or noun in taken.values() or self.texts.matcher.occurs_in(noun))


def _is_in_a_name(noun: Place, question: str) -> bool:
    """As `Blue` is in `Blue Point`. Beside what the question names, it still means itself: `Harl Pottery`."""
    if not noun.text[0].isupper():
        return False
    rest = _NAME_GOES_ON.match(noun.after)
    names_a_body = rest and not set(rest[0].lower().split()).isdisjoint(lexicon.listed("bodies"))
    if names_a_body or noun.before.endswith(("Best ", "Best Supporting ")):
        return False
    neighbours = {capitalised_word_before(noun), capitalised_word_after(noun)}
    own = {"", *noun.text.split()}  # a title may run into a text that begins with it
    return any(fold(word) not in words(question) for word in neighbours - own)


def _means_something_else(noun: Place) -> bool:
    """In an idiom, or as a verb."""
    first = max(0, noun.start - 20)
    idioms = _idioms().finditer(noun.field.text, first, noun.end + 20)
    is_idiom = any(
        idiom.start() <= noun.start and noun.end <= idiom.end() and idiom[0] != noun.text for idiom in idioms
    )
    return is_idiom or bool(_AS_A_VERB.search(noun.before[-8:]))


@cache
def _idioms() -> regex.Pattern[str]:
    return regex.compile(r"(?i)\b\L<idioms>\b", idioms=lexicon.listed("idioms"))


def _in_the_case_of(mention: Place, noun: str) -> str:
    """The capital of `Japanese painter` is not that of the noun."""
    has_a_capital = mention.starts_a_sentence or mention.text.split()[-1][0].isupper()
    return capitalised_like(mention.text, noun) if has_a_capital else noun


def _is_plural(noun: str) -> bool:
    return _singular(noun) != noun


def _singular(noun: str) -> str:
    if noun.endswith(("ss", "us", "is", "ics", "gas")) or len(noun) < 4:
        return noun
    return regex.sub(r"(?<=[^aeiou])ies\Z", "y", regex.sub(r"(?<=ss|x|ch|sh|to)es\Z|(?<!ie)s\Z", "", noun))


def _in_the_number_of(model: str, noun: str) -> str:
    if not _is_plural(model):
        return noun if lexicon.kinds_listing(noun) and not lexicon.kinds_listing(noun[:-1]) else _singular(noun)
    if _is_plural(noun) or noun in _IRREGULAR:
        return _IRREGULAR.get(noun, noun)
    return regex.sub(r"(?<=[^aeiou])y\Z", "ie", regex.sub(r"(?<=s|x|ch|sh|to)\Z", "e", noun)) + "s"
