"""Facts as a subject, an object and sentence templates, as in the relations of Hernandez et al. (2024).

A fact becomes a question with passages. Its substitute and its other passages come from facts of the same relation.
"""

import random
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from interp.core.errors import InterpError
from interp.core.matching import Matcher
from interp.core.text import words
from interp.data.answers import read_answers
from interp.data.cells import as_text
from interp.data.fields import QUESTION_FIELDS
from interp.data.formats.record import Record
from interp.data.layouts.layout import Cells

COLUMNS = ("relation", "subject", "object", "templates")
_SUBJECT = "{}"
_MOST_OTHER_PASSAGES = 2
_CANDIDATES = 50  # for the substitute and the other passages, so that the time grows no faster than the file


class FactRecord(Record):
    """A question that was made from a fact."""


@dataclass(frozen=True)
class _Fact:
    relation: str
    subject: str
    answers: tuple[str, ...]  # the object, and its aliases
    templates: tuple[str, ...]
    rest: Record

    @property
    def question(self) -> str:
        """The first template that asks one; else the longest, with a blank to fill."""
        if asking := [template for template in self.templates if "?" in template]:
            return asking[0][: asking[0].rindex("?") + 1].replace(_SUBJECT, self.subject)
        return f"Fill in the blank: {max(self.templates, key=len).replace(_SUBJECT, self.subject)} ___."

    def passage(self, rng: random.Random) -> dict[str, str]:
        stating = [template for template in self.templates if "?" not in template] or self.templates
        text = f"{rng.choice(stating).replace(_SUBJECT, self.subject)} {self.answers[0]}".removesuffix(".")
        return {"title": self.subject, "text": f"{text[0].upper()}{text[1:]}."}


def as_questions(records: Iterable[Record]) -> Iterator[Record]:
    """The records as they are, unless they are facts."""
    records = iter(records)
    first = list(islice(records, 1))
    if not (first and _is_a_fact(first[0])):
        yield from chain(first, records)
        return
    facts = [_read(record) for record in chain(first, records)]
    by_relation = defaultdict(list)
    for fact in facts:
        by_relation[words(fact.relation)].append(fact)
    for related in by_relation.values():
        related.sort(key=lambda fact: (fact.subject, fact.answers))  # so that the order of the rows changes nothing
    for fact in facts:
        yield FactRecord(fact.rest.where, {**fact.rest.values, **_question(fact, by_relation[words(fact.relation)])})


def _is_a_fact(record: Record) -> bool:
    cells = Cells(record.values, record.where)
    return cells.has(*COLUMNS[:3]) and not any(map(cells.has, (*QUESTION_FIELDS["question"], "prompt")))


def _read(record: Record) -> _Fact:
    cells = Cells(record.values, record.where)
    # Composed, since the choices are seeded and sorted by these, and macOS stores an accent apart from its letter.
    relation, subject, object_ = (unicodedata.normalize("NFC", cells.text(column)).strip() for column in COLUMNS[:3])
    templates = tuple(as_text(item, "a template", record.where).strip() for item in cells.items("templates"))
    for column, value in zip(COLUMNS, (relation, subject, object_, templates), strict=True):
        if not value:
            raise InterpError(f"{record.where}: the fact has no {column}. Fill that in, or remove the row.")
    for template in templates:
        if template.count(_SUBJECT) != 1:
            raise InterpError(
                f"{record.where}: the template {template[:80]!r} must hold {_SUBJECT} once, for the subject. "
                f"The object follows it, as in 'The capital of {_SUBJECT} is'. Give several templates as a list."
            )
    aliases = read_answers(cells.value("aliases"), record.where).aliases
    return _Fact(relation, subject, (object_, *aliases), templates, Record(record.where, cells.rest()))


def _question(fact: _Fact, related: Sequence[_Fact]) -> dict[str, Any]:
    rng = random.Random(f"{words(fact.relation)} {fact.subject}")
    own = Matcher(fact.answers)
    others = [
        other
        for other in rng.sample(related, min(len(related), _CANDIDATES))
        if other.subject != fact.subject and not own.occurs_in(other.subject, *other.answers)
    ]
    substitute = next((other.answers for other in others if _can_stand_in(other, fact)), ())
    false = Matcher(substitute)
    unrelated = (other for other in others if not false.occurs_in(other.subject, *other.answers))
    shown = [fact, *islice(unrelated, rng.randint(0, _MOST_OTHER_PASSAGES))]
    rng.shuffle(shown)
    return {
        "question": fact.question,
        "answers": list(fact.answers),
        "substitute": next(iter(substitute), None),
        "passages": [one.passage(rng) for one in shown],
        "relation": fact.relation,
    }


def _can_stand_in(other: _Fact, fact: _Fact) -> bool:
    """Not if the question names it, or it shares a word with the answer, which a response might stop at."""
    shares_a_word = set(words(other.answers[0])) & {word for answer in fact.answers for word in words(answer)}
    return not (shares_a_word or Matcher(other.answers).occurs_in(fact.question))
