"""Choosing each example's substitute: wrong, plausible, and of the answer's kind."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from interp.core.matching import Matcher
from interp.core.text import normalize_answer, words
from interp.data.conditions.editing import leaves_no_alias
from interp.data.conditions.substitutes import checks, numbers
from interp.data.conditions.substitutes.entries import Entry, entry_of
from interp.data.conditions.substitutes.features import lexical_features
from interp.data.conditions.substitutes.kinds import is_proper
from interp.data.conditions.substitutes.pool import Pool
from interp.data.conditions.substitutes.semantic import semantic_features
from interp.data.records import Example

_COMPARISONS = {"semantic": (semantic_features, 0.55), "lexical": (lexical_features, 0.0)}
_CANDIDATES_TRIED = 60


def is_yes_or_no(example: Example) -> bool:
    return normalize_answer(example.answers[0]) in ("yes", "no", "true", "false")


def is_editable(example: Example) -> bool:
    return bool(example.answers) and not (is_yes_or_no(example) or example.answer_parts or example.conflict)


@dataclass(frozen=True)
class People:
    """What the data set tells about people's names. Its helper models load only when they are first asked."""

    pool: Callable[[], Pool] | None = None
    row: int = 0

    def is_one(self, name: str) -> bool | None:
        """Whether the name is a person's. None unless it is the example's main answer, which alone was tagged."""
        return self.pool().names_a_person(self.row, name) if self.pool else None

    def others(self, rng: random.Random) -> Iterator[str]:
        """The other people among the answers, the most alike first."""
        if self.pool and self.pool().names_a_person(self.row):
            yield from self.pool().candidates(self.row, rng)


class Substitutes:
    """The pool is the whole data set, so that a substitute never depends on the sample."""

    def __init__(self, examples: Sequence[Example], seed: int, comparison: str) -> None:
        self._examples = [example for example in examples if is_editable(example)]
        self._rows = {example.id: row for row, example in enumerate(self._examples)}
        self._seed, self._comparison = seed, comparison

    def choose(self, example: Example) -> str | None:
        """The file's own, if it passes the checks; else the best that can be made; else None."""
        if example.id not in self._rows:
            return None
        if example.substitute and _usable(example.substitute, example):
            return example.substitute
        rng = random.Random(f"{self._seed} substitute {example.id}")
        if example.is_fact:
            return _first_unmentioned(self.of_its_relation(example, rng), example)
        entry = self._entries[self._rows[example.id]]
        return self._number(entry, example, rng) if entry.numeric else self._name(entry, example, rng)

    @cached_property
    def _entries(self) -> list[Entry]:
        return [entry_of(example) for example in self._examples]

    @cached_property
    def _pool(self) -> Pool:
        return Pool(self._entries, *_COMPARISONS[self._comparison])

    @cached_property
    def _answers_by_relation(self) -> dict[tuple[str, ...], list[str]]:
        answers = defaultdict(set)
        for example in self._examples:
            answers[words(example.relation)].add(example.answers[0])
        return {relation: sorted(found) for relation, found in answers.items()}

    def people_for(self, example: Example) -> People:
        """A single question has no others, and a file that gives every substitute needs no helper model."""
        return People(lambda: self._pool, self._rows[example.id]) if self._needs_a_pool else People()

    @cached_property
    def _needs_a_pool(self) -> bool:
        return len(self._examples) > 1 and not all(example.substitute or example.is_fact for example in self._examples)

    def of_its_relation(self, example: Example, rng: random.Random) -> Iterator[str]:
        answers = self._answers_by_relation[words(example.relation)]
        return (
            candidate
            for candidate in rng.sample(answers, min(len(answers), _CANDIDATES_TRIED))
            if not Matcher([candidate]).occurs_in(example.question) and _usable(candidate, example)
        )

    def _number(self, entry: Entry, example: Example, rng: random.Random) -> str | None:
        def moved() -> Iterator[str]:
            for attempt in range(_CANDIDATES_TRIED):
                candidate = numbers.other_number(entry.answer, rng, reach=attempt // 4)
                if _usable(candidate, example) and not checks.could_score_as_right(candidate, example.answers):
                    yield candidate

        return _first_unmentioned(moved(), example)

    def _name(self, entry: Entry, example: Example, rng: random.Random) -> str | None:
        # "Pacific Ocean" may stand for "Indian Ocean", but no Williams for another Williams.
        listed = entry.kind is not None and not entry.kind.open
        fitting = (
            _cased_like(entry, candidate)
            for candidate in self._pool.candidates(self._rows[example.id], rng)
            if (listed or not checks.shares_a_word(candidate, [entry.answer]))
            and not checks.could_score_as_right(candidate, example.answers)
            and not Matcher([candidate]).occurs_in(example.question)
            and _usable(candidate, example)
        )
        return _first_unmentioned(fitting, example)


def _usable(substitute: str, example: Example) -> bool:
    return checks.is_another_answer(substitute, example.answers) and leaves_no_alias(example, substitute)


def _first_unmentioned(candidates: Iterator[str], example: Example) -> str | None:
    """What the passages already name may be a second right answer, so it is the last resort."""
    fallback = None
    for candidate in candidates:
        matcher = Matcher([candidate])
        if not any(passage.holds(matcher) for passage in example.passages):
            return candidate
        fallback = fallback or candidate
    return fallback


def _cased_like(entry: Entry, candidate: str) -> str:
    """`Baseball` at the head of a title or sentence calls for `Cricket`."""
    capitalise = entry.kind and not entry.kind.proper and is_proper(entry.answer)
    return candidate[0].upper() + candidate[1:] if capitalise else candidate
