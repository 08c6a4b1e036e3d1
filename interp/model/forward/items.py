"""What `Runner.forward` is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from interp.data.prompts.tokens import Prompt
from interp.model.forward.fed_tokens import Fed
from interp.model.forward.hooks import Hook
from interp.model.forward.key_values import NO_PREFIX, KeyValues


@dataclass(frozen=True, eq=False)
class Item:
    """One sequence. Its read rows are the positions that predict the target, or else the prompt's last position.

    Neighbouring items with the very same prompt, prefix and prompt hooks have that prompt computed once.

    Attributes:
        prompt: The token ids, with what is blocked and what is steered in them.
        target: The tokens that follow.
        hooks: They act on this item's read rows alone, as `[row, width]`. A pattern is `[head, row, key]` in float32.
        prefix: The keys and values of the prompt's first tokens, which are then not computed again.
        keep: The pass fills this, for later items to take as their prefix.
        whole: Whether to feed every token of the prompt and the target, and show each to the hooks of the pass.
        resid_post: Each block's output at the read rows without the item's hooks, if that is known.
            The blocks below the first of those hooks are then skipped.
        prompt_hooks: They act on the prompt's tokens that are fed, all but the last, as `[row, width]`.
            Where those rows begin depends on the layout, so a hook counts them from their end.
        prompt_resid_post: As `resid_post`, for at least the rows of those that follow the prefix.
    """

    prompt: Prompt
    target: Sequence[int] = ()
    hooks: Sequence[Hook] = ()
    prefix: KeyValues = NO_PREFIX
    keep: KeyValues = NO_PREFIX
    whole: bool = False
    resid_post: Float[Tensor, "layer row d_model"] | None = None
    prompt_hooks: Sequence[Hook] = ()
    prompt_resid_post: Float[Tensor, "layer row d_model"] | None = None

    @property
    def length(self) -> int:
        return len(self.prompt.ids) + len(self.target)

    @property
    def row_count(self) -> int:
        return max(1, len(self.target))


@dataclass(frozen=True)
class Output:
    """What the model predicts at one item's read rows.

    Attributes:
        logprobs: The log-probability of each of the target's tokens, in float32.
        logits: The network's own, if the pass ran its output head. A pass with gradients always does.
    """

    logprobs: Float[Tensor, " pos"]
    logits: Float[Tensor, "row vocab"] | None = None


@dataclass(frozen=True)
class Inputs:
    """One call of the network.

    Attributes:
        ids: The token ids.
        keywords: The other arguments of the network's `forward`.
        attention: The attention implementation, or None for the one that the network has.
        needs_logits: Whether the output head runs.
        fed: Where the tokens are of each prompt that interventions have places in.
    """

    ids: Int[Tensor, "row pos"]
    keywords: dict[str, Any]
    attention: str | None = None
    needs_logits: bool = True
    fed: Sequence[Fed] = ()


def target_logprobs(
    logits: Float[Tensor, "pos vocab"], target: Sequence[int] | Int[Tensor, " pos"]
) -> Float[Tensor, " pos"]:
    ids = torch.as_tensor(target, dtype=torch.int64).to(logits.device)
    return logits[: len(ids)].log_softmax(-1, dtype=torch.float32).gather(1, ids[:, None])[:, 0]
