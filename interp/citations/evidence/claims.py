"""What a statement claims. It may also decline to answer, or only talk: greet, or speak of the passages."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np
import regex

from interp.citations.evidence.markers import without_attribution
from interp.citations.evidence.pieces import Piece
from interp.citations.evidence.terms import terms_of
from interp.citations.evidence.text_models import TextModels
from interp.core.text import words

CLAIM = "claim"
REFUSAL = "refusal"
TALK = "talk"

# What follows one of these may be a claim inside a refusal: "The passages do not say, but it is Paris."
_NEXT_CLAUSE = regex.compile(
    r"""[;:—]\s* | \s[-–]\s | ,?\s(?:although|though|because|whereas|except\ that)\s
    | ,\sbut\s | \sbut\s(?!found|see|saw|can|could)
    | ,\s(?:so|yet|since|as|while|only|which|however,?)\s | ,?\s(?:and|since)\s(?=(?:it|I|he|she|they|there)\b)
    | ,\sand\s(?=the\b) | (?:,\s|\s\()(?=probably|likely|perhaps|maybe|it(?:'s|\ is|\ was)\s)
    | (?<=\b(?:mention|say|state))\sthat\s(?=\D{0,200}\d)""",
    regex.IGNORECASE | regex.VERBOSE,
)
_OPENING = regex.compile(
    r"""^(?:(?:however|unfortunately|sadly|so|also|additionally|finally|overall|sure|sorry|hmm),\s
    | (?:therefore|thus|hence),?\s
    | (?:I'm\ afraid|I\ am\ afraid|(?:please\ )?note|it's\ worth\ noting),?\s(?:that\s)?(?=\w))+""",
    regex.IGNORECASE | regex.VERBOSE,
)
# A clause that has no word of the conversation is about the world, however much it sounds like a refusal:
# "Penguins are unable to find food." These are the speaker, the courtesies, what was given, and the act of answering.
_OF_THE_CONVERSATION = regex.compile(
    r"""\b(?:I|me|my|we|us|let's|you(?:'re\ welcome|\ (?:sent|gave|shared|uploaded|asked))
    | hello|hi|hey|sure|certainly|absolutely|of\ course|okay|cheers|please|sorry|apolog\w+|thanks?|hope|luck|enjoy
    | glad|happy\ to|regards|good\ (?:morning|evening)|nice\ day|no\ problem|free\ to|hesitate
    | that(?:'s|\ is)\ (?:all|it)
    | (?:passage|doc|document|context|text|source|article|excerpt|snippet|material|record|result|file|note|detail)s?
    | data|information|documentation|manual|handbook|knowledge|content|here|below|follow(?:s|ing)?|summary
    | questions?|(?:un)?answer\w*|ask(?:ing)?|consult\w*|contact\w*|refer|check(?:ing)?|unsure|unclear|no\ idea
    | (?:no|not|cannot|\w+n't)\ (?:\w+\ )?
      (?:mention(?:ed)?|specified|stated|provided|given|covered|addressed|determined)
    | (?:unable|hard|impossible|not\ possible)\ to\ (?:say|determine|know))\b
    | ^(?:unknown|n/a|no-res|unfortunately)\W*$""",
    regex.IGNORECASE | regex.VERBOSE,
)
_NUMBER = regex.compile(r"(?<!(?:passage|document|source)s? [\d, and]{0,12})\b\d+\b(?![\d -]*words?)", regex.IGNORECASE)
_SHORT = 4  # words
_OPENING_WORDS = 6
_SURE = 0.6


@dataclass(frozen=True)
class Claim:
    text: str  # it is empty if the statement claims nothing
    declines: bool = False


class ClaimFinder:
    """In doubt a clause is a claim, since a claim that is passed over is never checked."""

    def __init__(self, models: TextModels) -> None:
        self._models = models

    def claims(self, statements: Sequence[Piece], question: str) -> list[Claim]:
        texts = [without_attribution(piece.plain.replace("’", "'")) for piece in statements]
        clauses = [[_OPENING.sub("", part) for part in _NEXT_CLAUSE.split(text) if words(part)] for text in texts]
        kinds = self._kinds([clause for own in clauses for clause in own], question)
        return [
            Claim("") if _only_introduces(piece, text) else _claim(text, {clause: kinds[clause] for clause in own})
            for piece, text, own in zip(statements, texts, clauses, strict=True)
        ]

    def _kinds(self, clauses: Sequence[str], question: str) -> dict[str, str]:
        kinds = dict.fromkeys(clauses, CLAIM)
        doubtful = [clause for clause in kinds if _OF_THE_CONVERSATION.search(clause)]
        if not doubtful:
            return kinds
        asked = set(terms_of(question))
        vectorizer, classifier = self._classifier
        for clause, chances in zip(
            doubtful, classifier.predict_proba(self._features(doubtful, vectorizer)), strict=True
        ):
            by_kind = dict(zip(classifier.classes_, chances, strict=True))
            kind = max((REFUSAL, TALK), key=by_kind.__getitem__)
            has_a_new_number = any(number not in asked for number in _NUMBER.findall(clause))
            if 1 - by_kind[CLAIM] >= _SURE and not (kind == TALK and has_a_new_number):
                kinds[clause] = kind
        return kinds

    @cached_property
    def _classifier(self) -> tuple[Any, Any]:
        """Fitted here, in about a second, so that the package holds examples that can be read, and no weights."""
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression

        examples = tomllib.loads(files("interp.citations.evidence").joinpath("kinds.toml").read_text(encoding="utf-8"))
        kind_of = {line: kind for kind, lines in examples.items() for line in lines.strip().splitlines()}
        vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, token_pattern=r"\w+").fit(list(kind_of))
        features = self._features(list(kind_of), vectorizer)
        return vectorizer, LogisticRegression(C=10, max_iter=1000).fit(features, list(kind_of.values()))

    def _features(self, clauses: Sequence[str], vectorizer: Any) -> np.ndarray:
        """A whole clause's embedding is mostly its topic. That of its opening says more of what it does."""
        openings = [" ".join(clause.split()[:_OPENING_WORDS]) for clause in clauses]
        whole, opening = np.split(self._models.embed([*clauses, *openings]), 2)
        return np.hstack([whole, opening, vectorizer.transform(clauses).toarray()])


def _claim(text: str, kinds: dict[str, str]) -> Claim:
    """`kinds` are those of its clauses. Only a refusal is cut out of it, since talk beside a claim does no harm."""
    claimed = [clause for clause, kind in kinds.items() if kind == CLAIM]
    if REFUSAL in kinds.values():
        return Claim(", ".join(claimed), declines=True)
    leads_in = text.endswith(":") and TALK in kinds.values()
    return Claim(text if claimed and not leads_in else "")


def _only_introduces(piece: Piece, text: str) -> bool:
    """A question, or a short heading such as "Ingredients:"."""
    is_a_heading = piece.is_heading or text.endswith(":")
    return text.endswith(("?", "？")) or (is_a_heading and len(words(text)) <= _SHORT and not _NUMBER.search(text))
