"""From a response's stored signals to the features that a detector sees."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from interp.data.records import Example
from interp.runs.fitted import question_key
from interp.text import Span

# These come first, and then each head's attention on the passages, layer by layer.
FEATURES = ("log tokens", "mean log p", "lowest log p", "mean gain", "lowest gain")


@dataclass(frozen=True)
class Response:
    example: Example
    question: str  # its key
    spans: list[Span]  # of its sentences
    features: Float[np.ndarray, " feature"]
    sentence_features: Float[np.ndarray, "sentence feature"]
    pks: Float[np.ndarray, " layer"] | None
    ecs: Float[np.ndarray, " head"] | None

    @classmethod
    def of(cls, example: Example, row: Mapping[str, Any]) -> "Response":
        logprobs, counts = np.asarray(row["logprobs"], dtype=np.float64), np.asarray(row["sentence_tokens"])
        gains = logprobs - row["logprobs_closed_book"]
        attention = np.asarray(row["attention"], dtype=np.float64).reshape(len(counts), -1)
        cuts = np.cumsum(counts)[:-1]
        by_sentence = map(_features, np.split(logprobs, cuts), np.split(gains, cuts), attention)
        pks, ecs = (None if row[name] is None else np.ravel(row[name]) for name in ("pks", "ecs"))
        return cls(
            example,
            question_key(example.asked),
            [(start, end) for start, end in row["sentence_spans"]],
            _features(logprobs, gains, np.average(attention, 0, counts)),
            np.stack(list(by_sentence)),
            pks,
            ecs,
        )

    @property
    def label(self) -> bool | None:
        return None if self.example.label is None else self.example.label.hallucinated

    @property
    def sentence_labels(self) -> list[bool] | None:
        """Whether each overlaps a labelled span. None where a label does not say which do."""
        label = self.example.label
        if label is None or (label.hallucinated and not label.spans):
            return None
        return [any(a < end and start < b for a, b in label.spans) for start, end in self.spans]


def _features(logprobs: np.ndarray, gains: np.ndarray, attention: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [[np.log(len(logprobs)), logprobs.mean(), logprobs.min(), gains.mean(), gains.min()], attention]
    )
