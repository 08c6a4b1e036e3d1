"""Work that a packed pass leaves out, because nothing that is read depends on it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from interp.model.families import Family
from interp.model.forward.hooks import first_of, with_first
from interp.model.forward.packed import Packed
from interp.model.network import replaced_forward, shares_keys


@contextmanager
def short_last_block(network: Any, family: Family, layout: Packed) -> Iterator[None]:
    """No later block needs the last one's rows that are not read. Of those it computes only the keys and values."""
    read = layout.read_rows
    blocks = network.get_submodule(family.blocks)

    def shortened(forward: Callable[[Tensor], Any], states: Tensor) -> Any:
        output = forward(read.of(states))
        return with_first(output, read.spread(first_of(output), states.shape[1]))

    modules = [blocks[-1].get_submodule(family.ffn), blocks[-1].get_submodule(family.head_mixer)]
    if queries := getattr(blocks[-1].get_submodule(family.attention), "q_proj", None):
        modules.append(queries)
    layout.short_layer = len(blocks) - 1
    with ExitStack() as changes:
        for module in modules:
            changes.enter_context(replaced_forward(module, partial(shortened, module.forward)))
        yield


@contextmanager
def skipping_known_blocks(network: Any, family: Family, layout: Packed) -> Iterator[None]:
    """Where every row is read and has its `resid_post`, nothing changes below the first of the items' hooks."""
    items = layout.read_rows.items
    known = [item.resid_post for item in items if item.resid_post is not None and not item.keep.length]
    if len(known) < len(items) or shares_keys(network):
        yield
        return
    blocks = network.get_submodule(family.blocks)
    hooked_layers = [layer for item in items for hook in item.hooks for layer in hook.layers_of(len(blocks))]
    first_output = []

    def first_block(forward: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        first_output.append(forward(*arguments, **keywords))
        return first_output[0]

    def as_before(layer: int, states: Tensor, *_: Any, **__: Any) -> Any:
        rows = torch.cat([resid_post[layer] for resid_post in known])
        return with_first(first_output[0], rows[None].to(states.device))

    with ExitStack() as changes:
        # The first block runs, to show in what form this family's blocks return their states.
        changes.enter_context(replaced_forward(blocks[0], partial(first_block, blocks[0].forward)))
        for layer in range(1, min(hooked_layers, default=0)):
            changes.enter_context(replaced_forward(blocks[layer], partial(as_before, layer)))
        yield
