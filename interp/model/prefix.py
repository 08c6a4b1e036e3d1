"""transformers' key/value cache for the start of a prompt."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache

from interp.model.network import cache_argument, evaluating

_TOKENS_AT_A_TIME = 512  # eager attention holds this many rows of its matrix


def cache_after(network: Any, ids: Sequence[int]) -> Any:
    cache = DynamicCache()  # made without the config, it keeps every key
    with evaluating(network):
        for first in range(0, len(ids), _TOKENS_AT_A_TIME):
            inputs = torch.tensor([ids[first : first + _TOKENS_AT_A_TIME]], device=network.device)
            network(inputs, use_cache=True, logits_to_keep=1, **cache_argument(network, cache))
    return cache
