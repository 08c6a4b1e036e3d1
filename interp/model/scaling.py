"""Hooks that scale FFNs and heads. They treat all positions alike, so every shortcut still holds under them."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from interp.errors import InterpError
from interp.interventions import Interventions
from interp.model.families import Family
from interp.model.recording import first_of, with_first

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
    blocks = network.get_submodule(family.blocks)
    heads = network.config.get_text_config().num_attention_heads
    require_parts(network, family, [*interventions.ffns, *interventions.heads])
    before = active_on(network)
    own = _ACTIVE[network] = Interventions(**vars(interventions))

    def applies(module: Any) -> Callable[[Any], bool]:
        return lambda called: called is module and active_on(network) is own  # not in a copy, nor in an inner block

    with ExitStack() as hooks:
        hooks.callback(_ACTIVE.__setitem__, network, before)
        for (layer,), factor in own.ffns.items():
            for ffn in family.ffn_outputs(blocks[layer]):
                hooks.enter_context(ffn.register_forward_hook(_scaling_output(factor, applies(ffn))))
        for layer in {layer for layer, _ in own.heads}:
            mixer = blocks[layer].get_submodule(family.head_mixer)
            factors = torch.tensor([own.heads.get((layer, head), 1.0) for head in range(heads)], dtype=torch.float64)
            hooks.enter_context(mixer.register_forward_pre_hook(_scaling_heads(factors, applies(mixer))))
        yield


def _scaling_output(factor: float, applies: Callable[[Any], bool]) -> Callable[..., Any]:
    return lambda module, _inputs, output: with_first(output, first_of(output) * factor) if applies(module) else None


def _scaling_heads(factors: Tensor, applies: Callable[[Any], bool]) -> Callable[..., Tensor | None]:
    def scale(module: Any, inputs: tuple[Tensor]) -> Tensor | None:
        if not applies(module):
            return None
        by_head = inputs[0].unflatten(-1, (len(factors), -1))
        return (by_head * factors.to(by_head.dtype).to(by_head.device)[:, None]).flatten(-2)

    return scale
