"""What an account needs of a pass: the inputs and outputs of the modules that write to the residual stream."""

from collections import defaultdict
from typing import Any

from jaxtyping import Float
from torch import Tensor

from interp.model.families import Family
from interp.model.forward.hooks import Hook
from interp.model.products import at_least_float32
from interp.model.recording import ResidualRecorder


class ActivationCache:
    """Its `hooks`, on a pass, see what interventions have made of each output. `residuals` has its own, for the item.

    The three `_out` are plain vectors of the last position. The others are parts of the pass's graph.
    """

    def __init__(self) -> None:
        self.residuals = ResidualRecorder()
        self.embedding: Float[Tensor, " d_model"]
        self.pattern: dict[int, Float[Tensor, "... head row key"]] = {}
        self.z: dict[int, Tensor] = {}
        self.mixed: dict[int, Tensor] = {}
        self.attn_out: dict[int, Float[Tensor, " d_model"]] = {}
        self.recurrent_out: dict[int, Float[Tensor, " d_model"]] = {}
        self.mlp_out: dict[int, list[Float[Tensor, " d_model"]]] = defaultdict(list)
        self.final_in: Tensor
        self.final_out: Tensor

    @property
    def hooks(self) -> list[Hook]:
        return [
            Hook("resid_pre", self._keep_embedding, [0]),
            Hook("pattern", self.pattern.__setitem__),
            Hook("z", self.z.__setitem__),
            Hook("mixed", self._keep_mixed),
            Hook("attn_out", lambda layer, states: self.attn_out.update({layer: last_row(states)})),
            Hook("recurrent_out", lambda layer, states: self.recurrent_out.update({layer: last_row(states)})),
            Hook("mlp_out", lambda layer, states: self.mlp_out[layer].append(last_row(states))),
            Hook("final_in", lambda _, states: setattr(self, "final_in", states)),
            Hook("final_out", lambda _, states: setattr(self, "final_out", states)),
        ]

    def _keep_embedding(self, _layer: int, states: Tensor) -> Tensor:
        self.embedding = last_row(states)
        return states.detach().requires_grad_().clone()  # frozen weights would build no graph

    def _keep_mixed(self, layer: int, states: Tensor) -> Tensor:
        self.mixed[layer] = states
        return states.clone()  # some blocks go on to add to it in place


def last_row(states: Tensor) -> Float[Tensor, " d_model"]:
    """A copy, since some blocks go on to add to a module's output in place."""
    return at_least_float32(states.detach().flatten(0, -2)[-1]).clone()


def times_gradient(outputs: Tensor, gradient: Tensor, head_count: int) -> Float[Tensor, " head"]:
    """Each head's output times its gradient, at the last position."""
    return (last_row(outputs) * last_row(gradient)).view(head_count, -1).sum(1)


def norm_after_attention(block: Any, family: Family) -> Any:
    """Gemma and OLMo-2 have one. None for a block that adds the heads' mixture as it is."""
    is_bare = family.attention_added in (family.attention, family.head_mixer)
    return None if is_bare else block.get_submodule(family.attention_added)
