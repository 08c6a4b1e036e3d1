"""A claim's evidence: the few pieces of the passages that bear on it, by shared words and by meaning."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from jaxtyping import Float

from interp.citations.evidence.pieces import Piece, pieces_of
from interp.citations.evidence.terms import terms_of
from interp.citations.evidence.text_models import TextModels
from interp.data.records import Passage

_LEANS_BACK = regex.compile(r"\b(?:he|she|it|they|his|her|its|their|him|them|this|these|that's)\b", regex.IGNORECASE)
_MOST_WORDS = 110  # of the evidence. With more, the entailment model is slower and no better
_MOST_WORDS_OF_A_SOURCE = 150
_LEAST_GAIN = 0.04  # of a claim's weight, which a further source must add
_NEAREST_ALWAYS = 2
_FEW_TERMS = 6
_NEAR = 0.7  # as a share of the nearest source's nearness
_MUCH = 0.2  # of a claim's weight, beyond what the nearest source has


@dataclass(frozen=True)
class Candidate:
    passage: int
    piece: Piece
    title: str
    terms: frozenset[str]


@dataclass(frozen=True)
class Selection:
    sources: list[int]  # places among the candidates, the nearest first
    near: list[int]  # all that are nearly as near, or that add much. If the claim is carried, these carry it
    similarity: float  # of the nearest: the cosine of the two embeddings
    coverage: float  # the share of the claim's weight that its sources have


class Candidates:
    """All that one context's claims can rest on. A word weighs more the fewer of them have it."""

    def __init__(self, passages: Sequence[Passage], models: TextModels) -> None:
        self.all = [
            Candidate(index, piece, passage.title.strip(), frozenset(terms_of(f"{passage.title} {piece.plain}")))
            for index, passage in enumerate(passages)
            for piece in pieces_of(passage.text) or [Piece(0, 0, "")]  # a condition may leave a title alone
        ]
        self.fields = [one.piece.field for one in self.all if one.piece.field]
        self._models = models
        self._vectors = models.embed([one.piece.plain or one.title for one in self.all])
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, candidate in enumerate(self.all):
            for term in candidate.terms:
                self._places[term].append(place)

    def select(self, claim: str, vector: Float[np.ndarray, " width"], passages: Sequence[int] = ()) -> Selection:
        """The nearest sources, and then each that adds most of the claim's missing words. `passages` limits them."""
        terms = sorted(set(terms_of(claim)))
        holds = np.zeros((len(self.all), len(terms)), dtype=bool)
        for column, term in enumerate(terms):
            holds[self._places.get(term, []), column] = True
        weights = np.log1p((len(self.all) + 1) / np.maximum(1, holds.sum(0)))
        weights /= weights.sum() or 1
        similarity = self._vectors @ vector
        barred = np.array([-np.inf if passages and one.passage not in passages else 0 for one in self.all])
        nearness = holds @ weights + similarity + barred
        ranked = [place for place in np.argsort(-nearness, kind="stable").tolist() if not barred[place]]
        chosen = ranked[:1]
        unmet = weights * ~holds[chosen[0]]
        while self._words(chosen) < _MOST_WORDS:
            gains = holds @ (weights * ~holds[chosen].any(0)) + barred
            if gains.max() < _LEAST_GAIN:
                break
            chosen.append(int(np.argmax(np.where(gains >= _LEAST_GAIN, gains + similarity / 4, -np.inf))))
        if len(terms) <= _FEW_TERMS:
            chosen += self._counterpart(claim, chosen, barred)
        if self._words(chosen) < _MOST_WORDS:
            chosen += [place for place in ranked[:_NEAREST_ALWAYS] if place not in chosen]
        near = [place for place in ranked if place == chosen[0] or nearness[place] >= _NEAR * nearness[chosen[0]]]
        near += [place for place in chosen if place not in near and holds[place] @ unmet >= _MUCH]
        return Selection(chosen, near, float(similarity[chosen[0]]), float(holds[chosen].any(0) @ weights))

    def with_antecedents(self, sources: Sequence[int]) -> list[int]:
        """With the sentence before each of the nearest, where a pronoun needs it."""
        places = set(sources)
        for place in sources[:_NEAREST_ALWAYS]:
            own = self.all[place]
            if place and self.all[place - 1].passage == own.passage and _LEANS_BACK.search(own.piece.plain[:60]):
                places.add(place - 1)
        return sorted(places)

    def premise(self, sources: Iterable[int]) -> str:
        """In the order of the passages, each after its title."""
        parts = []
        passage = None
        for candidate in map(self.all.__getitem__, sorted(sources)):
            if candidate.passage != passage and candidate.title:
                parts.append(f"{candidate.title}:")
            passage = candidate.passage
            parts.append(" ".join(candidate.piece.plain.split()[:_MOST_WORDS_OF_A_SOURCE]))
        return " ".join(parts)

    def _counterpart(self, claim: str, chosen: list[int], barred: np.ndarray) -> list[int]:
        """The source most like the words that are still missing. "Leeds" shares no word with "city: Ottery"."""
        met = frozenset().union(*(self.all[place].terms for place in chosen))
        missing = [word for word in claim.split() if not met.issuperset(terms_of(word))]
        if not missing or len(chosen) == len(self.all):
            return []
        place = int(np.argmax(self._vectors @ self._models.embed([" ".join(missing)])[0] + barred))
        return [] if place in chosen else [place]

    def _words(self, sources: Iterable[int]) -> int:
        return sum(len(self.all[place].piece.plain.split()) for place in sources)
