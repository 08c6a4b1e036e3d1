"""An attention function that runs SDPA, and also computes the few rows of probabilities that are read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_NAME = "interp_sdpa"
_MOST_PROBABILITIES = 2**23  # at a time, so that a long target on a long prompt builds no full matrix


@dataclass(frozen=True)
class Reading:
    """One prompt with its targets laid end to end. Each target sees the prompt and itself, as if alone."""

    positions: Int[Tensor, " key"]
    branches: Int[Tensor, " key"]  # 0 in the prompt, 1 in the first target, 2 in the second
    count: int  # how many rows to read, from the end
    later_count: int  # how many of those lie in targets after the first
    keep: Callable[[int, Float[Tensor, "head row key"]], None]  # takes a layer and its next few rows

    def visible(self, rows: slice, window: int | None) -> Tensor:
        distance = self.positions[rows, None] - self.positions
        visible = (distance >= 0) & ((self.branches == 0) | (self.branches == self.branches[rows, None]))
        return visible & (distance < window) if window else visible


def _attend(
    module: Any,
    query: Float[Tensor, "1 head pos d_head"],
    key: Float[Tensor, "1 kv_head key d_head"],
    value: Float[Tensor, "1 kv_head key d_head"],
    attention_mask: Tensor | None,
    *,
    scaling: float,
    reading: Reading | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    output, _ = sdpa_attention_forward(module, query, key, value, attention_mask, scaling=scaling, **options)
    if reading is None:
        return output, None
    (_, heads, _, d_head), (_, kv_heads, n_keys, _) = query.shape, key.shape
    keys = key[0].float().mT  # products of float16 values can overflow
    step = max(1, _MOST_PROBABILITIES // (heads * n_keys))
    for first, stop, later in ((-reading.count, -reading.later_count, False), (-reading.later_count, 0, True)):
        for start in range(first, stop, step):
            rows = slice(start, min(start + step, stop) or None)
            scores = (query[0, :, rows].float().reshape(kv_heads, -1, d_head) @ keys).view(heads, -1, n_keys)
            hidden = ~reading.visible(rows, options.get("sliding_window")).to(scores.device)
            probabilities = scores.mul_(scaling).masked_fill_(hidden, -torch.inf).softmax(-1)
            reading.keep(module.layer_idx, probabilities)
            if later:  # SDPA let these rows see the earlier targets
                mixed = probabilities.view(kv_heads, -1, n_keys) @ value[0].float()
                output[0, rows] = mixed.view(heads, -1, value.shape[-1]).transpose(0, 1)
    return output, None


AttentionInterface.register(_NAME, _attend)
AttentionMaskInterface.register(_NAME, sdpa_mask)


@contextmanager
def readable_attention(network: Any) -> Iterator[None]:
    """Within the block, the network takes a `reading=` argument."""
    before = network.config._attn_implementation
    network.set_attn_implementation(_NAME)
    try:
        yield
    finally:
        network.set_attn_implementation(before)
