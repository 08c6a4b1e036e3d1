"""From a response's stored signals and checks to the features that a detector sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from interp.citations.evidence.findings import Check
from interp.core.fitted import question_key
from interp.core.text import Span
from interp.data.records import Example
from interp.detection.novelty import NOVELTY, Novelty
from interp.detection.support import SUPPORT, support_features

HEADS = "attention[layer][head]"  # each head's attention on the passages, layer by layer
_MOST_SURPRISE_LEFT = 2.0  # as a multiple of the surprise without passages
_OF_TOKENS = (
    *("log tokens", "mean log p", "lowest log p", "mean gain", "lowest gain"),
    *("log unhelped tokens", "unhelped share", "surprise left", "log reliance"),
)
# The first is a length. A detector stores the names of its own, and goes on seeing what it was fitted on.
OF_THE_TEXT = (*SUPPORT, *NOVELTY)  # these are the same whichever model reads
SUMMARIES = (*OF_THE_TEXT, *_OF_TOKENS)
FEATURES = (*SUMMARIES, HEADS)


@dataclass(frozen=True)
class Response:
    example: Example
    question: str  # its key
    spans: list[Span]  # of its sentences
    checks: list[Check]  # one for each
    features: Float[np.ndarray, " feature"]
    sentence_features: Float[np.ndarray, "sentence feature"]
    pks: Float[np.ndarray, " layer"] | None = None
    ecs: Float[np.ndarray, " head"] | None = None
    baselines: dict[str, float] = field(default_factory=dict)  # they need no fit, and are higher where it is riskier

    @classmethod
    def of(
        cls, example: Example, row: Mapping[str, Any], checks: list[Check], names: Sequence[str] = FEATURES
    ) -> "Response":
        """`row` is its row of the table `signals`."""
        logprobs = np.asarray(row["logprobs"], dtype=np.float64)
        gains = logprobs - row["logprobs_closed_book"]
        counts = np.asarray(row["sentence_tokens"])
        edges = np.cumsum([0, *counts])
        attention = np.asarray(row["attention"], dtype=np.float64).reshape(len(counts), -1)
        spans = [(start, end) for start, end in row["sentence_spans"]]
        novelty = Novelty(example)

        def features(first: int, stop: int) -> np.ndarray:
            """Of these sentences together."""
            tokens = slice(edges[first], edges[stop])
            values: dict[str, Any] = dict(zip(_OF_TOKENS, _of_tokens(logprobs[tokens], gains[tokens]), strict=True))
            values |= zip(NOVELTY, novelty.features(spans[first:stop]), strict=True)
            values |= support_features(checks[first:stop])
            values[HEADS] = np.average(attention[first:stop], 0, counts[first:stop])
            return np.hstack([values[name] for name in names])

        by_sentence = np.stack([features(index, index + 1) for index in range(len(spans))])
        pks, ecs = (None if row[name] is None else np.ravel(row[name]) for name in ("pks", "ecs"))
        baselines = {
            "logprob": -float(logprobs.mean()),
            "novel_words": float(len(novelty.novel_words())),
            "entailment": support_features(checks)["most doubt"],
            "label_free_score": float((gains <= 0).sum()),  # how many of its tokens the passages make no likelier
        }
        question = question_key(example.asked)
        return cls(example, question, spans, checks, features(0, len(spans)), by_sentence, pks, ecs, baselines)

    @property
    def label(self) -> bool | None:
        return None if self.example.label is None else self.example.label.hallucinated

    @property
    def sentence_labels(self) -> list[bool] | None:
        return self.example.sentence_labels(self.spans)

    def with_first_features(self, count: int) -> "Response":
        return replace(self, features=self.features[:count], sentence_features=self.sentence_features[:, :count])


def _of_tokens(logprobs: np.ndarray, gains: np.ndarray) -> list[float]:
    """A token's gain is what the passages add to its log-probability. One that gains nothing is unhelped."""
    unhelped = gains <= 0
    closed_book = (logprobs - gains).sum()
    return [
        *(np.log(len(logprobs)), logprobs.mean(), logprobs.min(), gains.mean(), gains.min()),
        *(np.log1p(unhelped.sum()), unhelped.mean()),
        min(_MOST_SURPRISE_LEFT, logprobs.sum() / closed_book) if closed_book else 1.0,
        np.log1p(max(0.0, gains.sum())),
    ]
