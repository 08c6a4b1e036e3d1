"""The keys and values of a start that many prompts share, computed once."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import DynamicCache


@contextmanager
def evaluating(network: Any) -> Iterator[None]:
    """No dropout and no gradients; a model that was being trained is handed back as it was."""
    training = [module for module in network.modules() if module.training]
    for module in training:
        module.training = False
    try:
        with torch.inference_mode():
            yield
    finally:
        for module in training:
            module.training = True


def cache_argument(network: Any, cache: Any) -> dict[str, Any]:
    """Newer releases of transformers call `past_key_values` `cache`."""
    if cache is None:
        return {}
    return {"cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values": cache}


class Prefixes:
    """Holds the latest prefix only, and lives no longer than a run: the user may change the model after it."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._ids: tuple[int, ...] = ()
        self._cache: Any = None

    def cache_of(self, ids: Sequence[int]) -> Any:
        """The cache after `ids`, or None for no ids. Whoever adds to it must crop it again, or use a copy."""
        if not ids:
            return None
        if tuple(ids) != self._ids or self._cache.get_seq_length() != len(ids):
            self._ids, self._cache = (), DynamicCache()  # made without the config, it keeps every key
            with evaluating(self._network):
                inputs = torch.tensor([ids], device=self._network.device)
                self._network(inputs, use_cache=True, logits_to_keep=1, **cache_argument(self._network, self._cache))
            self._ids = tuple(ids)
        return self._cache
