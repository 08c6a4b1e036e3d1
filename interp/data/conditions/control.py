"""The control edit: a name or number that is not the answer, replaced as the answer would be."""

import random
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import regex

from interp.core.matching import Matcher
from interp.data.conditions import sound
from interp.data.conditions.context import Ineligible
from interp.data.conditions.editing import edit_passage
from interp.data.conditions.sound import SoundEdit
from interp.data.conditions.sound.amounts import amounts_of
from interp.data.conditions.sound.dates import YEAR
from interp.data.conditions.sound.texts import Place, Texts
from interp.data.conditions.sound.wording import capitalised_word_before
from interp.data.conditions.substitutes import People, checks, numbers
from interp.data.conditions.substitutes.kinds import Kind, kind_of, kinds, looks_like_a_person
from interp.data.records import Example

_NAME = r"(?<=[\p{Ll},;] )\p{Lu}\p{Ll}{2,}(?: \p{Lu}\p{Ll}+)*(?![\w-])"  # not where every word has a capital
_NUMBER = r"(?<![\w.,])\d+(?:[,.]\d+)*(?!\w)"
_MENTION = regex.compile(f"{_NAME}|{_NUMBER}")
_IN_A_NAME = regex.compile(r"(?: of)? \p{Lu}")
_TRIED = 6
_MOST_CANDIDATES = 50  # trying one takes a pass over all the passages
_LONGEST = 100  # characters


def control_edit(example: Example, rng: random.Random) -> tuple[Matcher, str] | None:
    """What to replace and by what. It resembles the answer in sort and in its number of mentions."""
    answer = Matcher(example.answers)
    counts = _mention_counts(example, answer)
    for original in islice(_ranked_mentions(example, answer, sum(counts), rng), _MOST_CANDIDATES):
        matcher = Matcher([original])
        for replacement in _replacements(original, rng):
            if not checks.is_another_answer(replacement, [original]) or answer.occurs_in(replacement):
                continue
            edited = tuple(edit_passage(passage, matcher, replacement) for passage in example.passages)
            intact = _mention_counts(Example("", "", (), edited), answer) == counts
            if intact and edited != example.passages and not any(passage.holds(matcher) for passage in edited):
                return matcher, replacement
    return None


def sound_control_edit(example: Example, rng: random.Random) -> SoundEdit | None:
    """The same choice of what to replace, held to the checks of a sound edit."""
    answer = Matcher(example.answers)
    counts = _mention_counts(example, answer)
    for original in islice(_ranked_mentions(example, answer, sum(counts), rng), _MOST_CANDIDATES):
        texts = Texts("", [original], example.passages, subject=example.question)
        if not _stands_alone(texts.mentions) or texts.matcher.occurs_in(example.question):
            continue
        with suppress(Ineligible):
            editor = sound.editor_for(texts, original, People())
            edit = sound.sound_edit(editor, original, (), rng)
            is_intact = _mention_counts(replace(example, passages=edit.passages), answer) == counts
            if is_intact and _leaves_alone(edit, example):
                return edit
    return None


def _stands_alone(mentions: list[Place]) -> bool:
    """No question says what it means, so it must be a whole name, a year or a measure, and no label or small count."""
    for mention in mentions:
        is_a_year = YEAR.fullmatch(mention.text)
        if not is_a_year and (_IN_A_NAME.match(mention.after) or capitalised_word_before(mention)):
            return False
        if regex.fullmatch(r"\d{1,3}", mention.text) and not amounts_of(mention.text + mention.after)[0].size:
            return False
    return bool(mentions)


def _leaves_alone(edit: SoundEdit, example: Example) -> bool:
    """No form of it may be part of the answer or of the question, as a year that moves with it could be."""
    protected = [*example.answers, example.question]
    changed = (one.original for one in edit.edits if one.original.lower() not in ("a", "an"))
    return not any(checks.shares_a_word(original, protected) for original in changed)


def _mention_counts(example: Example, answer: Matcher) -> list[int]:
    return [len(answer.spans(part)) for passage in example.passages for part in (passage.title, passage.text)]


def _ranked_mentions(example: Example, answer: Matcher, answer_count: int, rng: random.Random) -> Iterator[str]:
    counts = Counter(found for p in example.passages for found in _MENTION.findall(p.text) if len(found) <= _LONGEST)
    beside_answer = {found for p in example.passages if p.holds(answer) for found in _MENTION.findall(p.text)}
    wants_number = numbers.is_numeric(example.answers[0], example.question)

    def distance(mention: str) -> tuple[bool, bool, int, float]:
        return (
            mention not in beside_answer,
            mention[0].isdigit() != wants_number,
            abs(counts[mention] - answer_count),
            rng.random(),
        )

    last_resort = []
    for mention in sorted(sorted(counts), key=distance):
        if checks.shares_a_word(mention, example.answers) or answer.occurs_in(mention):
            continue
        # Editing what the question names would change its meaning; a name of unknown kind has no stand-in.
        if checks.shares_a_word(mention, [example.question]) or not (numbers.is_numeric(mention) or _kind(mention)):
            last_resort.append(mention)
        else:
            yield mention
    yield from last_resort
    titles = sorted({passage.title for passage in example.passages if passage.title.strip()})
    yield from (
        title for title in rng.sample(titles, len(titles)) if not checks.shares_a_word(title, [example.question])
    )


def _kind(name: str) -> Kind | None:
    if looks_like_a_person(name) and kinds()["first-name"].place_of(name.split()[0]) is not None:
        return kinds()["person"]
    kind = kind_of("", name)
    return kind if kind and kind.proper else None


def _replacements(original: str, rng: random.Random) -> list[str]:
    if numbers.is_numeric(original):
        return [numbers.other_number(original, rng, reach) for reach in range(_TRIED)]
    unknown = "surname" if " " not in original else "person" if looks_like_a_person(original) else "device"
    kind = kind_of("", original) or kinds()[unknown]
    others = [member for place, member in enumerate(kind.members) if place != kind.place_of(original)]
    return rng.sample(others, min(_TRIED, len(others)))
