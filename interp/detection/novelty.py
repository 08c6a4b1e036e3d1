"""How much of a response's wording stands in none of its passages. It needs no model."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from interp.core.text import Span, words
from interp.data.records import Example, said_by_the_user

NOVELTY = ("log novel words", "novel share", "log novel pairs", "novel pair share", "log novel numbers")
_STEM = 5  # letters, so that "boiled" is not new beside "boiling"
_SHORTEST = 4  # of a word that counts. Most shorter ones are there for the grammar


class Novelty:
    def __init__(self, example: Example) -> None:
        asked = example.question, said_by_the_user(example.history)
        texts = [*asked, *(part for one in example.passages for part in (one.title, one.text))]
        shown = list(map(_stems, texts))
        self._words = {word for text in shown for word in text}
        self._pairs = {pair for text in shown for pair in pairwise(text)}
        self._response = example.response or ""

    def novel_words(self, span: Span | None = None) -> set[str]:
        stems = _stems(self._response[slice(*span)] if span else self._response)
        return {word for word in stems if word not in self._words and len(word) >= _SHORTEST}

    def features(self, spans: Sequence[Span]) -> np.ndarray:
        """Of these sentences together, in the order of `NOVELTY`."""
        sentences = [_stems(self._response[start:end]) for start, end in spans]
        count = max(1, sum(map(len, sentences)))
        novel = {word for span in spans for word in self.novel_words(span)}
        pairs = [pair for own in sentences for pair in pairwise(own) if pair not in self._pairs]
        # A sentence's first number is its place in a list.
        numbers = {word for own in sentences for word in own[1:] if word.isdigit() and word not in self._words}
        logs = np.log1p([len(novel), len(pairs), len(numbers)])
        return np.array([logs[0], len(novel) / count, logs[1], len(pairs) / count, logs[2]])


def _stems(text: str) -> list[str]:
    return [word if word.isdigit() else word[:_STEM] for word in words(text)]
