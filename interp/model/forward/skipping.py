"""Work that a packed pass leaves out, because nothing that is read depends on it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.model.families import Family
from interp.model.forward.backends import Backend
from interp.model.forward.hooks import Hook, first_of, with_first
from interp.model.forward.intervening import active_on
from interp.model.forward.packed import Packed
from interp.model.network import replaced_forward, shares_keys


@contextmanager
def short_last_block(network: Any, family: Family, layout: Packed) -> Iterator[None]:
    """No later block needs the last one's rows that are not read. Of those it computes only the keys and values."""
    if _has_hooks_in_the_last_block(network, family, layout):
        yield
        return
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


def _has_hooks_in_the_last_block(network: Any, family: Family, layout: Packed) -> bool:
    """Whether any would miss the rows that are left out: one on a prompt's rows, or one on the neurons."""
    count = len(network.get_submodule(family.blocks))
    items = layout.read_rows.items
    hooks = [hook for item in items for hook in item.prompt_hooks]
    hooks += [hook for item in items for hook in item.hooks if hook.part == "mlp_post"]
    neurons = [one.site for one in active_on(network).at_sites if one.site.part == "neuron"]
    layers = [layer for hook in hooks for layer in hook.layers_of(count)] + [site.layer % count for site in neurons]
    return count - 1 in layers


class BlockSkipper:
    """Where every row that is fed has its `resid_post`, nothing changes below the first of the items' hooks."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._rest_of_an_output: tuple[Any, ...] | None = None  # what this family's blocks return beside their states
        self._knows_the_form = False

    @contextmanager
    def skipping_known_blocks(self, layout: Packed) -> Iterator[list[Hook]]:
        """Gives the hook that resumes from the known states. It acts after any intervention, which those include."""
        known = _known_states(layout)
        count = self._first_changed_block(layout) if known and not shares_keys(self._backend.network) else 0
        if not count:
            yield []
            return
        blocks = self._backend.network.get_submodule(self._backend.family.blocks)

        def resume(layer: int, states: Tensor) -> Tensor:
            return torch.cat([rows[layer] for rows in known])[None].to(states.device)

        with ExitStack() as changes:
            for block in blocks[:count]:
                changes.enter_context(replaced_forward(block, partial(self._pass_on, block.forward)))
            yield [Hook("resid_post", resume, [count - 1])]

    def _first_changed_block(self, layout: Packed) -> int:
        """A hook on a block's output changes only the later blocks."""
        count = self._backend.layer_count
        hooks = [hook for item in layout.read_rows.items for hook in (*item.hooks, *item.prompt_hooks)]
        firsts = [min(hook.layers_of(count), default=count) + (hook.part == "resid_post") for hook in hooks]
        return min([*firsts, count])

    def _pass_on(self, forward: Callable[..., Any], states: Tensor, *arguments: Any, **keywords: Any) -> Any:
        """One block runs once, to show in what form this family's blocks return their states."""
        if not self._knows_the_form:
            output = forward(states, *arguments, **keywords)
            self._rest_of_an_output = (None,) * len(output[1:]) if isinstance(output, tuple) else None
            self._knows_the_form = True
        return states if self._rest_of_an_output is None else (states, *self._rest_of_an_output)


def _known_states(layout: Packed) -> list[Float[Tensor, "layer row d_model"]]:
    """Those of all the rows that are fed, in their order; or nothing, if any is not known or its keys are needed."""
    known = []
    for tree in layout.trees:
        if count := tree.fed_trunk_length:
            of_the_prompt = tree.items[0].prompt_resid_post
            if of_the_prompt is None or of_the_prompt.shape[1] < count:
                return []
            known.append(of_the_prompt[:, -count:])
        for item in tree.items:
            if item.resid_post is None or item.keep.length:
                return []
            known.append(item.resid_post)
    return known
