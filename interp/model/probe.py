"""A probe: every score of one prompt and its targets."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from interp.model.capture import capture
from interp.model.hardware import memory_guard
from interp.model.lens import pks
from interp.model.loaded import Model, require_finite
from interp.model.prefix import Prefixes
from interp.prompts.tokens import Prompt


@dataclass(frozen=True)
class Scores:
    logprobs: Float[np.ndarray, " pos"]
    attention: Float[np.ndarray, "layer span"]  # the passages, then the sections
    attention_entropy: Float[np.ndarray, " layer"]
    pks: Float[np.ndarray, "layer pos"] | None


def probe(
    model: Model,
    prompt: Prompt,
    targets: Mapping[str, Sequence[int]],
    with_pks: Collection[str],
    divergence: str = "jsd",
    prefixes: Prefixes | None = None,
) -> dict[str, Scores]:
    """Score each named target. The lens is the costly part, so it is taken only for those in `with_pks`."""
    scores = {}
    with memory_guard(f"probing a prompt of {len(prompt.ids):,} tokens"):
        spans = [*prompt.passage_spans, *prompt.section_spans.values()]
        cache = prefixes.cache_of(prompt.ids[: prompt.shared]) if prefixes else None
        captures = capture(model.network, prompt.ids, list(targets.values()), spans, cache)
        for name, captured in zip(targets, captures, strict=True):
            values = [captured.logprobs, captured.attention, captured.attention_entropy]
            if name in with_pks:
                values.append(pks(model.network, captured, divergence))
            require_finite(model, *values)
            logprobs, attention, entropy, *lens = (value.cpu().numpy() for value in values)
            scores[name] = Scores(logprobs, attention, entropy, lens[0] if lens else None)
    return scores
