"""Hooks that scale FFNs and heads. They treat all positions alike, so every shortcut still holds under them."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from interp.core.errors import InterpError
from interp.model.families import Family
from interp.model.forward.hooks import Hook, hooked
from interp.model.forward.steered_heads import scaled_heads
from interp.model.interventions import Interventions

_ACTIVE: weakref.WeakKeyDictionary[Any, Interventions] = weakref.WeakKeyDictionary()
_NONE = Interventions()


def active_on(network: Any) -> Interventions:
    return _ACTIVE.get(network, _NONE) if isinstance(network, torch.nn.Module) else _NONE


def require_parts(network: Any, family: Family, parts: Iterable[tuple[int, ...]]) -> None:
    """Each part is a layer, or a layer and a head."""
    counts = len(network.get_submodule(family.blocks)), network.config.get_text_config().num_attention_heads
    for part in parts:
        for what, index, count in zip(("layer", "head"), part, counts, strict=False):
            if index >= count:
                raise InterpError(f"The model has no {what} {index} to scale: its {what}s are 0 to {count - 1}.")


@contextmanager
def intervening(network: Any, family: Family, interventions: Interventions) -> Iterator[None]:
    """Within the block these hold, in place of those of any block around it."""
    head_count = network.config.get_text_config().num_attention_heads
    require_parts(network, family, [*interventions.ffns, *interventions.heads])
    before = active_on(network)
    own = Interventions(**vars(interventions))
    by_head = {
        layer: torch.tensor([own.heads.get((layer, head), 1.0) for head in range(head_count)], dtype=torch.float64)
        for layer, _ in own.heads
    }

    def scale_ffn(layer: int, added: Tensor) -> Tensor | None:
        return added * own.ffns[layer,] if active_on(network) is own else None

    def scale_heads(layer: int, z: Tensor) -> Tensor | None:
        return scaled_heads(z, by_head[layer]) if active_on(network) is own else None

    hooks = [Hook("mlp_out", scale_ffn, [layer for (layer,) in own.ffns]), Hook("z", scale_heads, by_head.keys())]
    _ACTIVE[network] = own
    try:
        with hooked(network, family, hooks):
            yield
    finally:
        _ACTIVE[network] = before
