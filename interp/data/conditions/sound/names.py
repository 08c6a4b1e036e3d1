"""Editing the name of a person, a place or a thing, in each of its forms."""

import random
from collections.abc import Iterator
from itertools import islice, pairwise

import regex

from interp.core.matching import Matcher
from interp.core.matching.dates import MONTHS
from interp.core.matching.english import FUNCTION_WORDS
from interp.core.text import fold, words
from interp.data.conditions.context import Ineligible
from interp.data.conditions.sound import forms, given, lexicon, reasons
from interp.data.conditions.sound.bare_names import PERSONS_NAME, names_in
from interp.data.conditions.sound.editor import Draft, Editor, Unsuitable
from interp.data.conditions.sound.forms import Form
from interp.data.conditions.sound.referents import PARTS_OF_BRITAIN, Referent, Sort, referents_of
from interp.data.conditions.sound.stand_ins import stand_ins
from interp.data.conditions.sound.texts import Change, Field, Place, Texts
from interp.data.conditions.sound.wording import (
    capitalised_word_after,
    capitalised_word_before,
    derived_words,
    derives_from,
    other_name_in_brackets,
)
from interp.data.conditions.substitutes import People, checks
from interp.data.conditions.substitutes.kinds import asked_kind

_TRIED = 40
_CAPITALISED_WORD = regex.compile(r"\p{Lu}[\p{L}\p{M}]*")
_REST_OF_A_NAME = regex.compile(r"(?: \p{Lu}\p{L}+){1,2}")
_LEGAL_FORM = regex.compile(r" (?:Motors?|Co|Inc|Ltd|Company|Corporation|Limited)\b.*")
_ARTICLE = regex.compile(r"\b[Tt]he \Z")
_WITH_AN_ARTICLE = regex.compile(r"United \w+|Netherlands|Philippines|Czech Republic|Soviet Union|U\.?[SK]\.?A?\.?")
_BEFORE_A_NOUN = regex.compile(r" (?:song|album|single|film|novel|series|government|team|army|version|hit)\b")
# Beside one of these, a name still means its own referent: "northern Spain", "Thrissur Municipal Corporation".
_QUALIFIERS = frozenset(
    """north south east west northern southern eastern western central greater ancient modern medieval imperial
    catholic nazi roman colonial early late state municipal international metropolitan government navy air
    purchase conquest metro caliphate riots olympics""".split()
)


class NameEditor(Editor):
    """Gives each thing that the answers name a stand-in of its own, so that different things stay different."""

    def __init__(self, texts: Texts, gold: Place, people: People) -> None:
        super().__init__(texts, gold)
        self._people = people
        names = [name for mention in texts.mentions for name in names_in(mention, texts.question)]
        names = [name for name in names if not name.text.islower()]  # "kiss" is not the band
        referents = referents_of(names, texts.question, people)
        referents.sort(key=lambda referent: not any(map(gold.overlaps, referent.mentions)))
        self._referents = referents
        if not referents:
            raise Ineligible(reasons.BY_CHANCE)
        if (asked := asked_kind(texts.question)) and asked.name == "occupation":
            raise Ineligible(reasons.NO_SUBSTITUTE)  # a rank or an office, for which no other name would do
        if not all(_can_go_together(referents[0], other) for other in referents[1:]):
            raise Ineligible(reasons.MIXED_ANSWERS)
        in_other_names = self._set_aside_other_names()
        self.mentions = [mention for referent in referents for mention in referent.mentions]
        self._about = texts.on_the_same_subject(self.supporting)
        if any(name.passage in self.supporting for name in in_other_names):
            raise Ineligible(reasons.OTHER_SENSE)
        if referents[0].kind is lexicon.kinds()["month"] and len(texts.mentions_of(Matcher(MONTHS))) > len(names):
            raise Ineligible(reasons.WOULD_CONTRADICT)  # months have an order
        if any(map(_may_be_its_hero, referents)):
            raise Ineligible(reasons.OTHER_SENSE)
        self._forms = self._all_forms()
        self._brackets = [
            bracket for own in self._forms for form in own if (bracket := other_name_in_brackets(form.place))
        ]
        self._check_what_remains(names)

    def candidates(self, rng: random.Random) -> Iterator[str]:
        return self._stand_ins(self._referents[0], rng)

    def fitted(self, substitute: str) -> str:
        return given.as_a_name(substitute, self._referents[0], self.texts.question)

    def draft(self, substitute: str, rng: random.Random) -> Draft:
        chosen = [substitute]
        if not self._is_free(chosen[0], 0, []):
            raise Unsuitable(reasons.WOULD_CONTRADICT)
        for place, referent in enumerate(self._referents[1:], 1):
            free = (name for name in self._stand_ins(referent, rng) if self._is_free(name, place, chosen))
            chosen.append(next(free, ""))
            if not chosen[-1]:
                raise Ineligible(reasons.MIXED_ANSWERS)
        changes = [Change(bracket, "") for bracket in self._brackets]
        for referent, own, name in zip(self._referents, self._forms, chosen, strict=True):
            changes += [_with_its_article(form.place, form.spell(name), referent) for form in own]
        counterparts = {answer: new for answer in self.texts.answers if (new := self._counterpart(answer, chosen))}
        return Draft(changes, counterparts, chosen[0])

    def _stand_ins(self, referent: Referent, rng: random.Random) -> Iterator[str]:
        found = islice(stand_ins(referent, self._people, rng), _TRIED)
        first_name = forms.first_word(referent.name)
        if referent.sort is not Sort.PERSON or first_name == referent.name:
            return found
        if fold(first_name) in words(self.texts.question):  # "What is Billy's last name?"
            return (f"{first_name} {forms.last_word(name)}" for name in found)
        return (name for name in found if forms.first_word(name)[:3] != first_name[:3])

    def _set_aside_other_names(self) -> list[Place]:
        """Drop the mentions that are part of another name, and return those that may still derive from the answer."""
        doubtful = []
        for referent in self._referents:
            kept = []
            for mention in referent.mentions:
                longer = self._longer_name(mention, referent)
                if not longer:
                    kept.append(mention)
                elif not lexicon.kinds_listing(longer):  # South Africa does not give Africa away
                    doubtful.append(mention)
            referent.mentions = kept
        if not self._referents[0].mentions:
            raise Ineligible(reasons.OTHER_SENSE)
        self._referents[:] = [referent for referent in self._referents if referent.mentions]
        return doubtful

    def _longer_name(self, mention: Place, referent: Referent) -> str:
        """The other name that holds this mention, as `Paris Hilton` holds `Paris`. Empty if there is none."""
        before = capitalised_word_before(mention)
        after = capitalised_word_after(mention)
        longer = f"{before} {mention.text} {after}".strip()
        if longer != mention.text and lexicon.kinds_listing(longer) and not referent.is_called(longer):
            return longer
        if referent.sort is Sort.PERSON or (" " in mention.text and referent.sort is not Sort.LISTED):
            before = ""
            after = "" if " " in mention.text or capitalised_word_before(mention) else after
        if lexicon.gender_of(before) and before not in mention.text and fold(before) not in words(self.texts.question):
            return longer
        opens_the_sentence = before and mention.at_least_float32(len(before) + 1).starts_a_sentence
        if opens_the_sentence:
            before = ""
        neighbours = [word for word in (before, after) if word and not self._is_a_qualifier(word, mention)]
        return longer if neighbours else ""

    def _is_a_qualifier(self, word: str, mention: Place) -> bool:
        """Also the repeat of a title that runs into its text, and a word that the question puts beside the answer."""
        if word.lower() in _QUALIFIERS or word.lower() in lexicon.listed("heads") or lexicon.place_of_adjective(word):
            return True
        is_repeat = word in mention.text.split() or word in mention.before[-len(word) - 25 :]
        rest_of_the_name = _REST_OF_A_NAME.match(mention.after)  # "What was Rubens' first name?": Peter Paul Rubens
        beside = words(f"{word} {rest_of_the_name[0] if rest_of_the_name else ''}")
        return is_repeat or not (set(beside) - FUNCTION_WORDS).isdisjoint(words(self.texts.question))

    def _all_forms(self) -> list[list[Form]]:
        """For each referent, every place that names it. No two overlap."""
        taken: dict[Field, list[Place]] = {field: [] for field in self.texts.fields}
        found: list[list[Form]] = [[] for _ in self._referents]
        everywhere = [
            (place, form) for place, referent in enumerate(self._referents) for form in self._forms_of(referent)
        ]
        for place, form in sorted(everywhere, key=lambda found: found[1].place.start - found[1].place.end):
            if not any(map(form.place.overlaps, taken[form.place.field])):
                taken[form.place.field].append(form.place)
                found[place].append(form)
        if any(map(_sets_two_names_side_by_side, found)):
            raise Ineligible(reasons.WOULD_CONTRADICT)
        return found

    def _forms_of(self, referent: Referent) -> Iterator[Form]:
        yield from (Form(mention, forms.spell_like(mention.text, referent)) for mention in referent.mentions)
        for form in forms.other_forms(referent, self.texts, self._about):
            is_full_name = referent.sort is Sort.PERSON and form.spell is forms.whole
            is_a_relative = referent.sort is Sort.PERSON and bool(capitalised_word_before(form.place))
            stands_in_any_name = is_full_name or is_a_relative or form.spell is forms.adjective
            if stands_in_any_name or not self._longer_name(form.place, referent):
                yield form

    def _check_what_remains(self, names: list[Place]) -> None:
        telling = {fold(word) for referent in self._referents for word in referent.telling_words}
        telling = {part for word in telling for part in words(word) if len(part) > 2} - FUNCTION_WORDS
        asked = words(self.texts.question)
        first = self._referents[0]
        in_the_question = {word for word in telling if any(derives_from(other, word) for other in asked)}
        derived = [fold(adjective) for adjective in lexicon.adjectives_of(first.listed_name)]
        by_referent = [
            {part for word in one.telling_words for part in words(word)} & telling for one in self._referents
        ]
        if first.sort is Sort.LISTED and first.kind:
            derived += [name for name in lexicon.other_names(first.kind, first.name) if len(name) > 2]
        if any(own and own <= in_the_question for own in by_referent) or not set(derived).isdisjoint(asked):
            raise Ineligible(reasons.IN_THE_QUESTION)
        is_britain = first.listed_name == "United Kingdom"
        if is_britain and any(
            one.passage in self.supporting for one in self.texts.mentions_of(Matcher(PARTS_OF_BRITAIN[:3]))
        ):
            raise Ineligible(reasons.WOULD_SURVIVE)
        changed = [*(form.place for own in self._forms for form in own), *self._brackets]
        if any(not any(map(place.overlaps, changed)) for place in self._telling_spellings()):
            raise Ineligible(reasons.WOULD_SURVIVE)
        remaining = derived_words(self.texts.find(_CAPITALISED_WORD, self._about), telling - in_the_question)
        for place in remaining:
            is_a_stranger = place.passage not in self.supporting and first.sort is Sort.PERSON
            is_left_alone = any(map(place.overlaps, names))
            if not (is_a_stranger or is_left_alone or any(map(place.overlaps, changed))):
                raise Ineligible(reasons.WOULD_SURVIVE)

    def _telling_spellings(self) -> Iterator[Place]:
        """A lyric or a quoted word that spells the name, another accepted person's surname, and a rare first name."""
        for mention in self.texts.mentions:
            is_quoted = mention.opens_a_quotation or len(mention.text.split()) > 2
            if mention.passage in self.supporting and mention.text.islower() and is_quoted:
                yield mention
        first = self._referents[0]
        if first.sort is not Sort.PERSON:
            return
        people = [answer for answer in self.texts.answers if " " in answer and PERSONS_NAME.fullmatch(answer)]
        surnames = self.texts.mentions_of(Matcher(map(forms.last_word, people)))
        yield from (one for one in surnames if one.passage in self.supporting and one.text.istitle())
        first_name = forms.first_word(first.name)
        is_rare = len(first_name) > 5 and not lexicon.gender_of(first_name)
        if is_rare and fold(first_name) not in words(self.texts.question):
            yield from self.texts.find(regex.compile(rf"\b{regex.escape(first_name)}\b"), self.supporting)

    def _is_free(self, name: str, place: int, taken: list[str]) -> bool:
        """Whether it has each form that is needed, and neither it nor its surname means anything else here."""
        referent = self._referents[place]
        spellings = {form.spell(name) for form in self._forms[place] if form.spell is not forms.first_word}
        if "" in spellings or not checks.is_another_answer(name, self.texts.answers):
            return False
        if referent.sort is Sort.PERSON and checks.shares_a_word(forms.last_word(name), [*taken, referent.name]):
            return False
        opening = forms.first_word(name)
        if any(mention.before.endswith((f"{opening} ", f"{opening} of ")) for mention in referent.mentions):
            return False  # "Battle of Battle of Hastings"
        is_a_surname_too = any(capitalised_word_before(one) not in ("", one.text) for one in referent.mentions)
        if referent.sort is Sort.WORK and " " not in referent.name and " " in name and is_a_surname_too:
            return False  # the hero bears the title
        matcher = Matcher({name, _LEGAL_FORM.sub("", name), *spellings})
        is_used = any(not found.text.islower() for found in self.texts.mentions_of(matcher))
        return not (is_used or matcher.occurs_in(self.texts.question, *taken))

    def _counterpart(self, answer: str, chosen: list[str]) -> str:
        """The accepted answer with each name replaced. Empty if the passages do not have its names."""
        for name in reversed(names_in(Place.whole(answer), self.texts.question)):
            named = (pair for pair in zip(self._referents, chosen, strict=True) if pair[0].is_called(name.text))
            referent, stand_in = next(named, (None, ""))
            if not (referent and name.text and (new := forms.spell_like(name.text, referent)(stand_in))):
                return ""
            is_bare = words(name.before) in ((), ("the",)) and words(name.after) in ((), ("s",), ("jr",))
            answer = new if is_bare else answer[: name.start] + new + answer[name.end :]
        return answer


def _can_go_together(first: Referent, other: Referent) -> bool:
    """Beside a title, another accepted name is mostly a character or a part of it, and no second answer."""
    are_works = [referent.sort is Sort.WORK for referent in (first, other)]
    are_quoted = all(one.mentions[0].opens_a_quotation for one in (first, other))
    is_a_variant = " " not in other.name and fold(other.name)[:5] == fold(forms.last_word(first.name))[:5]
    return not is_a_variant and (not any(are_works) or (all(are_works) and are_quoted))


def _may_be_its_hero(referent: Referent) -> bool:
    """Whether a title also stands for a person: the boy Oliver, or the Crusoe of `Robinson Crusoe`."""
    if referent.sort is not Sort.WORK:
        return False
    is_partial = any(len(words(one.text)) == 1 < len(words(referent.name)) for one in referent.mentions)
    quoted = {one.opens_a_quotation for one in referent.mentions}
    return is_partial or (bool(lexicon.gender_of(referent.name)) and len(quoted) > 1)


def _sets_two_names_side_by_side(own: list[Form]) -> bool:
    """One stand-in makes nonsense of `Wilbur Wright and Orville Wright`, or of `Beijing, formerly Peking`."""
    places = sorted((form.place for form in own if form.spell is forms.whole), key=lambda one: (one.field, one.start))
    for first, second in pairwise(places):
        spelt = [{word[:3] for word in words(place.text)} for place in (first, second)]
        is_the_same_name = spelt[0] <= spelt[1] or spelt[1] <= spelt[0]
        is_a_title = second.start - first.end < 2 and not first.start
        if not (is_the_same_name or is_a_title) and second.overlaps(first.sentence()):
            return True
    return False


def _with_its_article(place: Place, name: str, referent: Referent) -> Change:
    """A band, a work and a country bring their own article, or none."""
    article = _ARTICLE.search(place.before[-5:])
    is_country = referent.kind is not None and referent.kind.name == "country"
    if is_country and _WITH_AN_ARTICLE.fullmatch(name) and not article:
        return Change(place, f"{'The' if place.starts_a_sentence else 'the'} {name}")
    bare = regex.sub(r"^[Tt]he ", "", name)
    if article and bare != name:
        return Change(place, bare)
    had_its_own = referent.sort in (Sort.BAND, Sort.WORK) or (is_country and _WITH_AN_ARTICLE.fullmatch(place.text))
    if not article or _WITH_AN_ARTICLE.fullmatch(name):
        return Change(place, name)
    with_article = place.at_least_float32(len(article[0]))
    is_in_the_name = article[0] == "The " and not with_article.starts_a_sentence and referent.sort is not Sort.PERSON
    if is_in_the_name or (had_its_own and not _BEFORE_A_NOUN.match(place.after)):
        return Change(with_article, name)
    return Change(place, name)
