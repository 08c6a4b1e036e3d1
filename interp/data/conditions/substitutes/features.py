"""What answers are compared by: the sort of entity that each names, and a vector."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from interp.core.text import words
from interp.data.conditions.substitutes.checks import SMALL_WORDS
from interp.data.conditions.substitutes.entries import Entry
from interp.data.conditions.substitutes.kinds import asked_phrase, is_proper, looks_like_a_person

PERSON, PLACE, OTHER_NAME, NOT_A_NAME = "PER", "LOC", "MISC", ""
_BUCKETS = 256


@dataclass(frozen=True)
class Features:
    entities: Sequence[str]
    vectors: Float[np.ndarray, "entry view dimension"]  # unit vectors of the three `views`
    feminine: Float[np.ndarray, " entry"]  # how far a name leans to women's names; 0 where unknown


def views(entry: Entry) -> tuple[str, str, str]:
    """The answer, the question, and what the question asks for."""
    asked = asked_phrase(entry.question) or words(entry.question)[:1]
    return entry.answer, entry.question, " ".join(asked)


def lexical_features(entries: Sequence[Entry]) -> Features:
    vectors = np.zeros((len(entries), 3, _BUCKETS), dtype=np.float32)
    for row, entry in enumerate(entries):
        for view, text in enumerate(views(entry)):
            for word in set(words(text)) - SMALL_WORDS:
                vectors[row, view, zlib.crc32(word.encode()) % _BUCKETS] += 1
    vectors /= np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1)
    return Features([entity_by_words(entry) for entry in entries], vectors, np.zeros(len(entries)))


def entity_by_words(entry: Entry) -> str:
    if not is_proper(entry.answer):
        return NOT_A_NAME
    asked = asked_phrase(entry.question)
    if (entry.kind and entry.kind.name == "person") or (asked == ("who",) and looks_like_a_person(entry.answer)):
        return PERSON
    return PLACE if asked == ("where",) else OTHER_NAME
