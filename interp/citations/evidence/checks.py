"""Checking each statement of a response against its evidence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interp.citations.evidence import fields
from interp.citations.evidence.claims import Claim, ClaimFinder
from interp.citations.evidence.findings import CONTRADICTED, LIKELY, Check, needs_a_second_reading
from interp.citations.evidence.markers import markers_of, without_names, without_passage_numbers
from interp.citations.evidence.pieces import Piece, pieces_of
from interp.citations.evidence.selection import Candidates, Selection
from interp.citations.evidence.terms import terms_of
from interp.citations.evidence.text_models import TextModels
from interp.core.text import Span, words
from interp.data.records import NO_QUESTION, Passage, Turn, said_by_the_user

_MOST_WORDS_OF_A_BARE_ANSWER = 5
_WORDS_OF_A_CLAUSE = 3  # in lower case and with content, which a name or a date lacks
_OWN_SUBJECT = re.compile(
    r"(?!(?:yes, |no, )?(?:it|he|she|they|that|the answer) ).+ (?:is|are|was|were|has|have) ", re.IGNORECASE
)
_YES_OR_NO = re.compile(r"^(?:yes|no), (?=\w)", re.IGNORECASE)  # before a whole sentence, it only misleads


@dataclass(frozen=True)
class _Reading:
    """A claim, as it is put to the entailment model, and the passages in which its evidence is looked for."""

    claim: str
    hypothesis: str
    passages: tuple[int, ...] = ()  # by default all


class Checker:
    def __init__(self, models: TextModels) -> None:
        self._models = models
        self._finder = ClaimFinder(models)

    def check(
        self,
        question: str,
        passages: Sequence[Passage],
        response: str,
        spans: Sequence[Span],
        history: Sequence[Turn] = (),
    ) -> list[Check]:
        """One for each of the response's `spans`, which are its statements.

        What the user said in the `history` is as well known as the question. An earlier response is no evidence.
        """
        statements = [replace(one, plain=without_names(one.plain, passages)) for one in _statements(response, spans)]
        claims = self._finder.claims(statements, question)
        readings = dict(_readings(claims, question))
        found = {index: Check(claim=reading.claim) for index, reading in readings.items()}
        if readings and passages:
            context = _Context(f"{said_by_the_user(history)} {question}", passages, self._models)
            found = dict(zip(readings, context.checks(list(readings.values())), strict=True))
            for index, reading in readings.items():
                wrong = context.wrong_markers(response[slice(*spans[index])], reading, found[index])
                found[index] = replace(found[index], wrong_markers=wrong)
        return [replace(found.get(index, Check()), declines=claim.declines) for index, claim in enumerate(claims)]


def _statements(response: str, spans: Sequence[Span]) -> list[Piece]:
    """A span may hold several pieces, or part of one, where a token runs across two or it was stored so."""
    by_span = {(piece.start, piece.end): piece for piece in pieces_of(response)}
    return [
        by_span.get((start, end)) or Piece(start, end, " ".join(one.plain for one in pieces_of(response[start:end])))
        for start, end in spans
    ]


def _readings(claims: Sequence[Claim], question: str) -> Iterator[tuple[int, _Reading]]:
    """A bare answer, such as "Yes." or "In 1931.", says nothing without its question."""
    made = [(index, claim.text) for index, claim in enumerate(claims) if claim.text]
    asked = set(terms_of(question))
    for index, text in made:
        is_bare = index == made[0][0] and _is_a_fragment(text) and asked.isdisjoint(terms_of(text))
        # The first item of a list is no answer on its own.
        is_listed = len(made) > 1 and not text.endswith((".", "!"))
        if is_bare and not is_listed and question != NO_QUESTION:
            yield index, _Reading(text, f"{question.rstrip('?. ')}? {text}")
        else:
            yield index, _Reading(text, _YES_OR_NO.sub("", text))


def _is_a_fragment(text: str) -> bool:
    """A short sentence with a subject of its own is none: "The pool has eight lanes."."""
    plain_words = [word for word in text.split()[1:] if word.islower() and terms_of(word)]
    is_short = len(words(text)) <= _MOST_WORDS_OF_A_BARE_ANSWER
    return is_short and len(plain_words) < _WORDS_OF_A_CLAUSE and not _OWN_SUBJECT.match(text)


class _Context:
    """A question with its passages."""

    def __init__(self, question: str, passages: Sequence[Passage], models: TextModels) -> None:
        self._passages = passages
        self._models = models
        self._candidates = Candidates(passages, models)
        self._known_terms = set(terms_of(question)).union(*(one.terms for one in self._candidates.all))

    def checks(self, readings: Sequence[_Reading]) -> list[Check]:
        hypotheses = [reading.hypothesis for reading in readings]
        selections = [
            self._candidates.select(reading.hypothesis, vector, reading.passages)
            for reading, vector in zip(readings, self._models.embed(hypotheses), strict=True)
        ]
        evidence = [self._candidates.with_antecedents(selection.sources) for selection in selections]
        chances = self._models.entail([self._candidates.premise(sources) for sources in evidence], hypotheses)
        # Among several sources, one about something else often confuses the model. So the nearest is read alone too.
        alone = np.zeros_like(chances)
        doubted = [
            index
            for index, (entailment, contradiction) in enumerate(chances)
            if needs_a_second_reading(entailment, contradiction, selections[index].similarity)
        ]
        if doubted:
            nearest = [self._candidates.premise(selections[index].sources[:1]) for index in doubted]
            alone[doubted] = self._models.entail(nearest, [hypotheses[index] for index in doubted])
        return list(map(self._check, readings, selections, evidence, chances.tolist(), alone.tolist()))

    def wrong_markers(self, statement: str, reading: _Reading, check: Check) -> tuple[str, ...]:
        """Those of its markers whose passage is missing, or does not carry it."""
        markers = list(markers_of(statement, self._passages))
        drawn_on = {passage for passage, _, _ in check.sources}
        # A passage that was not drawn on may well say the same.
        others = list(dict.fromkeys(one.passages for one in markers if one.passages and drawn_on != {*one.passages}))
        alone = self.checks([replace(reading, passages=passages) for passages in others]) if others else []
        by_passages = dict(zip(others, alone, strict=True))

        def is_right(passages: tuple[int, ...]) -> bool:
            gives_a_part = len(markers) > 1 and not drawn_on.isdisjoint(passages)
            return bool(passages) and (gives_a_part or by_passages.get(passages, check).is_carried)

        return tuple(marker.text for marker in markers if not is_right(marker.passages))

    def _check(
        self, reading: _Reading, selection: Selection, evidence: list[int], chances: list[float], alone: list[float]
    ) -> Check:
        terms = set(terms_of(without_passage_numbers(reading.claim)))
        new_terms = terms - self._known_terms
        ones = set() if "1" in words(reading.claim) else {"1"}  # "one of them" counts nothing
        denied, unknown = fields.clashes(reading.claim, self._candidates.fields)
        check = Check(
            claim=reading.claim,
            entailment=max(chances[0], alone[0]),
            contradiction=chances[1],
            nearest_contradiction=alone[1],
            similarity=selection.similarity,
            coverage=selection.coverage,
            terms=len(terms),
            new_terms=len(new_terms),
            new_numbers=sum(map(str.isdigit, new_terms - ones)),
            denied_fields=denied,
            unknown_fields=unknown,
            is_of_a_record=bool(self._candidates.fields),
            evidence=" ".join(map(self._text_of, evidence)),
        )
        if check.finding == CONTRADICTED and check.nearest_contradiction >= LIKELY:
            nearest = self._candidates.with_antecedents(selection.sources[:1])
            return replace(check, evidence=" ".join(map(self._text_of, nearest)))
        return replace(check, sources=tuple(map(self._place_of, selection.near))) if check.is_carried else check

    def _place_of(self, source: int) -> tuple[int, int, int]:
        candidate = self._candidates.all[source]
        return candidate.passage, candidate.piece.start, candidate.piece.end

    def _text_of(self, source: int) -> str:
        passage, start, end = self._place_of(source)
        return self._passages[passage].text[start:end] or self._passages[passage].title
