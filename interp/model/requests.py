"""What a prober is asked and what it answers, without torch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from interp.prompts.tokens import Prompt


@dataclass(frozen=True)
class Request:
    """A prompt and its named targets. A job is a list of these, about one example."""

    prompt: Prompt
    targets: Mapping[str, tuple[int, ...]]
    wanted: tuple[str, ...]  # the targets that get the costly lens; with none, it is run only if another builds on it
    builds_on: tuple[int, ...] = ()  # earlier requests of the job, whose prompts may start as this one does


@dataclass(frozen=True)
class Scores:
    logprobs: Float[np.ndarray, " pos"]
    attention: Float[np.ndarray, "layer span"]  # the passages, then the sections
    attention_entropy: Float[np.ndarray, " layer"]
    pks: Float[np.ndarray, "layer pos"] | None
