"""What a worker is asked and what it answers, without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from interp.data.prompts.tokens import Prompt


@dataclass(frozen=True)
class Request:
    """A prompt and its named targets. A job is a list of these, about one example."""

    prompt: Prompt
    targets: Mapping[str, tuple[int, ...]]
    wanted: tuple[str, ...]  # the targets to report; with none, it is run only if another builds on it
    builds_on: tuple[int, ...] = ()  # earlier requests of the job, whose prompts may start as this one does
    with_pks: tuple[str, ...] = ()  # those of the wanted targets whose PKS is computed
    lead_in: str | None = None  # of the target `decision`: the response's words before its answer
    lead_in_source: str | None = None  # and which response that was

    @property
    def length(self) -> int:
        return len(self.prompt.ids) + max(map(len, self.targets.values()))


@dataclass(frozen=True)
class Scores:
    """What a probe stores of one target."""

    logprobs: Float[np.ndarray, " pos"]
    span_attention: Float[np.ndarray, "layer span"]  # the mean over heads and positions
    attention_entropy: Float[np.ndarray, " layer"]  # in nats, the mean over heads and positions
    pks: Float[np.ndarray, "layer pos"] | None
    is_finite: bool  # whether these are, and the residuals that they come from

    @property
    def total_logprob(self) -> float:
        return float(self.logprobs.sum())


@dataclass(frozen=True)
class HeadRequest:
    prompt: Prompt
    targets: Sequence[tuple[int, ...]]
    sampled: int | None = None  # at how many of each target's tokens to compute ECS and PKS; by default at all
    with_pks: bool = False
    statement_tokens: Sequence[Sequence[int]] = ()  # for attention on sources: each target's tokens, by statement


@dataclass(frozen=True)
class HeadScores:
    logprobs: Float[np.ndarray, " pos"]
    attention: Float[np.ndarray, "layer head pos"]  # on all passages
    mention_attention: Float[np.ndarray, "layer head pos"] | None  # on the answer's mentions, if there are any
    ecs: Float[np.ndarray, "layer head sampled"] | None
    pks: Float[np.ndarray, "layer sampled"] | None
    # The mean over each statement's tokens, if the prompt has sources.
    source_attention: Float[np.ndarray, "statement source layer head"] | None = None
