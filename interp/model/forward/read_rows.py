"""Where each item's read rows lie in a pass, and the hooks of the pass that show each item its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor

from interp.model.forward.hooks import Hook, HookFunction, Part
from interp.model.forward.items import Item

States = Float[Tensor, "1 pos width"]


class ReadRows:
    """The positions of a pass that are read, item by item."""

    def __init__(self, items: Sequence[Item], firsts: Sequence[int], device: torch.device) -> None:
        """`firsts` has the place of each item's first read row among the tokens that are fed."""
        self.items = items
        self.in_the_pass = [slice(first, first + item.row_count) for item, first in zip(items, firsts, strict=True)]
        self.counts = [item.row_count for item in items]
        positions = [position for rows in self.in_the_pass for position in range(rows.start, rows.stop)]
        target_ids = [id_ for item in items for id_ in item.target or (0,)]
        # Now, since a copy to a GPU waits for all that the GPU has been given.
        indices, self.target_ids = torch.tensor([positions, target_ids], device=device)
        self._indices = {indices.device: indices}

    def __len__(self) -> int:
        return len(self.target_ids)

    def of(self, states: States) -> Float[Tensor, "1 row width"]:
        """A copy, since a view would keep the whole prompt alive."""
        return states.index_select(1, self._on(states.device))

    def spread(self, rows: Float[Tensor, "1 row width"], length: int) -> States:
        """The rows at their positions, with zeros between them."""
        return rows.new_zeros(1, length, rows.shape[2]).index_copy_(1, self._on(rows.device), rows)

    def item_hooks(self, layer_count: int) -> list[Hook]:
        """One hook for each place at which any item has one. A pattern has keys too, so each layout shows its own."""
        by_place: dict[tuple[Part, int], list[tuple[int, HookFunction]]] = defaultdict(list)
        for number, item in enumerate(self.items):
            for hook in item.hooks:
                for layer in hook.layers_of(layer_count) if hook.part not in ("pattern", "span_attention") else ():
                    by_place[hook.part, layer].append((number, hook.function))
        return [Hook(part, partial(self._show, functions), [layer]) for (part, layer), functions in by_place.items()]

    def _show(self, functions: Sequence[tuple[int, HookFunction]], layer: int, states: States) -> States | None:
        rows = self.of(states)[0].split(self.counts)
        changed: dict[int, Tensor] = {}
        for number, function in functions:
            result = function(layer, changed[number] if number in changed else rows[number])
            if result is not None:
                changed[number] = result
        if not changed:
            return None
        states = states.clone()
        for number, result in changed.items():
            states[0, self.in_the_pass[number]] = result
        return states

    def _on(self, device: torch.device) -> Tensor:
        """The indices are copied once to each device that needs them."""
        if device not in self._indices:
            self._indices[device] = next(iter(self._indices.values())).to(device)
        return self._indices[device]


def hooks_on_the_prompt(item: Item, columns: slice) -> list[Hook]:
    """The item's `prompt_hooks` as hooks of a pass, in which its prompt's rows are these columns."""

    def show(function: HookFunction, layer: int, states: States) -> States | None:
        changed = function(layer, states[0, columns])
        if changed is None:
            return None
        states = states.clone()
        states[0, columns] = changed
        return states

    return [replace(hook, function=partial(show, hook.function)) for hook in item.prompt_hooks]
