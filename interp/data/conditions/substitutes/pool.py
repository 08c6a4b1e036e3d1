"""The data set's other answers, ranked by how well each could stand in for one."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from interp.core.text import words
from interp.data.conditions.substitutes.checks import SMALL_WORDS
from interp.data.conditions.substitutes.entries import Entry
from interp.data.conditions.substitutes.features import NOT_A_NAME, OTHER_NAME, PERSON, Features, entity_by_words
from interp.data.conditions.substitutes.kinds import Kind, asked_phrase, kinds

MOST_CANDIDATES = 3000  # so that the work grows with the number of questions, not with its square
_VIEW_WEIGHTS = np.array([1.0, 0.6, 0.5], dtype=np.float32)
_TOO_ALIKE = np.array([0.8, 0.85, 2.0])  # a synonym, or the same question asked again
_PER_WORD_OF_LENGTH, _FOR_ANOTHER_OPENING, _FOR_ANOTHER_GENDER = 0.04, 0.15, 1.5
_UNTIDY = re.compile(r"""[/()"]|[.!?] \w{3}.* \w|(?:'s|[a-z]\.)$""")  # caught with marks from its sentence
_JITTER = 0.05
_TRIED = 40


class Pool:
    def __init__(
        self, entries: Sequence[Entry], describe: Callable[[Sequence[Entry]], Features], least_score: float
    ) -> None:
        """`least_score` is the similarity below which an answer of unknown kind has no stand-in."""
        self._entries, self._describe, self._least_score = entries, describe, least_score
        named = [row for row, entry in enumerate(entries) if not entry.numeric]
        self._named = {row: place for place, row in enumerate(named)}
        offered = [row for row in named if entries[row].mentioned] or named
        offered = [row for row in offered if not _UNTIDY.search(entries[row].answer)]
        self._offered = sorted(random.Random(0).sample(offered, min(len(offered), MOST_CANDIDATES)))
        self._listed: dict[str, dict[int, str]] = {}
        for entry in (entries[row] for row in self._offered):
            if entry.kind and (place := entry.kind.place_of(entry.answer)) is not None:
                self._listed.setdefault(entry.kind.name, {}).setdefault(place, entry.kind.members[place])

    def candidates(self, row: int, rng: random.Random) -> Iterator[str]:
        """Best first: the data set's answers of the same kind, then the kind's built-in members."""
        entry = self._entries[row]
        kind = entry.kind
        place = kind.place_of(entry.answer) if kind else None
        if kind and not kind.open and place is not None:
            for members in (self._listed.get(kind.name, {}), dict(enumerate(kind.members))):
                nearest = sorted(members, key=lambda other: abs(other - place) + 4 * rng.random())
                yield from (members[other] for other in nearest if other != place)
            return
        if self._offered not in ([], [row]):
            yield from self._similar(row, rng)
            kind = self._kind(row)
        elif kind is None and entity_by_words(entry) == PERSON:
            kind = kinds()["person"]
        if kind:
            yield from (
                member for member in rng.sample(kind.members, len(kind.members)) if kind.place_of(member) != place
            )

    def names_a_person(self, row: int, name: str = "") -> bool | None:
        """Whether the row's answer is a person. None for a number, or if `name` is not that answer's."""
        is_that_answer = not name or bool(set(words(name)[-1:]) & set(words(self._entries[row].answer)))
        return self._kind(row) is kinds()["person"] if row in self._named and is_that_answer else None

    @cached_property
    def _features(self) -> Features:
        return self._describe([self._entries[row] for row in self._named])

    def _entity(self, row: int) -> str:
        entity, entry = self._features.entities[self._named[row]], self._entries[row]
        # The tagger's catch-all is where it puts the surnames that it does not know.
        if entity == OTHER_NAME and (entry.kind is kinds()["person"] or entity_by_words(entry) == PERSON):
            return PERSON
        return entity

    def _kind(self, row: int) -> Kind | None:
        entry, person = self._entries[row], kinds()["person"]
        if entry.kind in (None, person):
            return person if self._entity(row) == PERSON else entry.kind
        return entry.kind

    @cached_property
    def _table(self) -> dict[str, np.ndarray]:
        entries = [self._entries[row] for row in self._offered]
        return {
            "vectors": self._features.vectors[[self._named[row] for row in self._offered]].swapaxes(0, 1).copy(),
            "feminine": self._features.feminine[[self._named[row] for row in self._offered]],
            "kind": np.array([kind.name if (kind := self._kind(row)) else "" for row in self._offered]),
            "entity": np.array([self._entity(row) for row in self._offered]),
            "length": np.array([len(entry.answer.split()) for entry in entries]),
            "question_word": np.array([_question_word(entry) for entry in entries]),
            "opening": np.array([_opening(entry.answer) for entry in entries]),
        }

    def _similar(self, row: int, rng: random.Random) -> Iterator[str]:
        entry, table, kind, entity = self._entries[row], self._table, self._kind(row), self._entity(row)
        similarity = (table["vectors"] @ self._features.vectors[self._named[row]][:, :, None])[:, :, 0].T
        score = similarity @ _VIEW_WEIGHTS
        score -= _PER_WORD_OF_LENGTH * np.minimum(abs(table["length"] - len(entry.answer.split())), 5)
        score -= _FOR_ANOTHER_OPENING * (table["opening"] != _opening(entry.answer))
        if entity == PERSON:
            feminine = self._features.feminine[self._named[row]]
            score -= _FOR_ANOTHER_GENDER * abs(table["feminine"] - feminine)
        fits = (similarity < _TOO_ALIKE).all(1)
        if kind:
            fits &= table["kind"] == kind.name
        if not kind or kind.name == "person":
            fits &= table["entity"] == (PERSON if kind else entity)
        if not kind:  # an agent for an agent, a place for a place
            fits &= table["question_word"] == _question_word(entry)
        if not kind and entity in (NOT_A_NAME, OTHER_NAME):
            fits &= similarity[:, :2] @ _VIEW_WEIGHTS[:2] >= self._least_score
        best = np.flatnonzero(fits)
        best = best[np.argsort(-score[best], kind="stable")[:_TRIED]]
        for column in sorted(best.tolist(), key=lambda column: -score[column] - _JITTER * rng.random()):
            yield self._entries[self._offered[column]].answer


def _question_word(entry: Entry) -> str:
    return next((word for word in ("who", "where") if asked_phrase(entry.question) == (word,)), "")


def _opening(answer: str) -> str:
    """An article or preposition in front must be matched, for the edited sentence to read well."""
    first = "".join(words(answer)[:1])
    return first if first in SMALL_WORDS else ""
