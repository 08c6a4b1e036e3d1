"""interp's attention function. It hands each layer to the layout of the pass, which knows where the sequences lie."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from jaxtyping import Float
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

from interp.model.forward.key_values import Keys

OWN_ATTENTION = "interp"  # under this attention implementation, a network takes a `layout=` argument

Queries = Float[Tensor, "row head pos d_head"]
Attended = Float[Tensor, "row pos head d_head"]


@dataclass(frozen=True)
class Scoring:
    """How one layer turns products of queries and keys into probabilities."""

    layer: int
    scaling: float
    window: int | None
    cap: float | None
    sinks: Float[Tensor, " head"] | None  # a score that takes part in each head's softmax, and has no value

    def capped(self, scores: Tensor) -> Tensor:
        """It may overwrite the scores."""
        return scores.div_(self.cap).tanh_() * self.cap if self.cap else scores  # a gradient needs the tanh as it is

    def softmax(self, scores: Float[Tensor, "... head pos key"]) -> Float[Tensor, "... head pos key"]:
        if self.sinks is None:
            return scores.softmax(-1)
        total = torch.logaddexp(scores.logsumexp(-1, keepdim=True), self.sinks.to(scores)[:, None, None])
        return (scores - total).exp_()


class Layout(Protocol):
    def attend(self, query: Queries, key: Keys, value: Keys, scoring: Scoring) -> Attended:
        """One layer's attention for the tokens that are fed, each within its own sequence."""


def _attend(
    module: Any, query: Queries, key: Keys, value: Keys, _mask: None, *, layout: Layout, **options: Any
) -> tuple[Attended, None]:
    scoring = Scoring(
        layer=module.layer_idx,
        scaling=options["scaling"],
        window=options.get("sliding_window", getattr(module, "sliding_window", None)),  # Qwen2-MoE does not pass it
        cap=options.get("softcap"),
        sinks=options.get("s_aux"),
    )
    return layout.attend(query, key, value, scoring), None


AttentionInterface.register(OWN_ATTENTION, _attend)
AttentionMaskInterface.register(OWN_ATTENTION, lambda *_, **__: None)  # a whole mask would grow with the square
