"""One item in a pass, under the attention that the model or its library has."""

from inspect import signature
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.model.forward.fed_tokens import Fed
from interp.model.forward.hooks import Hook
from interp.model.forward.items import Inputs, Item
from interp.model.forward.read_rows import ReadRows, hooks_on_the_prompt
from interp.model.forward.span_attention import PatternViewer
from interp.model.forward.steered_heads import last_positions, steering_hooks
from interp.model.network import cache_argument, last_logits_argument

EAGER = "eager"  # the only implementation of transformers' that gives its probabilities


class Single:
    """The layout of one pass over an item's prompt and its target, or over what follows a cache."""

    def __init__(self, network: Any, item: Item, cache: Any = None) -> None:
        self._network = network
        self._item = item
        self._cache = cache
        self._cached = 0 if cache is None else cache.get_seq_length()
        self.read_rows = ReadRows([item], [len(item.prompt.ids) - 1 - self._cached], network.device)
        self._viewer = PatternViewer(item)

    def inputs(self) -> Inputs:
        """The logits are those from the first read row on."""
        network = self._network
        prompt = self._item.prompt
        target = self._item.target
        ids = torch.tensor([[*prompt.ids[self._cached :], *target]], device=network.device)
        keywords: dict[str, Any] = {"use_cache": self._cache is not None}
        keywords |= cache_argument(network, self._cache) | last_logits_argument(network, len(target) + 1)
        if prompt.blocked:
            keywords["attention_mask"] = ids.new_tensor([prompt.key_mask() + [1] * len(target)])
            if "position_ids" in signature(network.forward).parameters:  # or the gap might be closed, as padding's is
                keywords["position_ids"] = torch.arange(ids.shape[1], device=ids.device)[None]
        fed = Fed(prompt.placed, 0, 0, range(self._cached, self._item.length))
        return Inputs(ids, keywords, EAGER, fed=[fed])

    def hooks(self) -> list[Hook]:
        """Those that steer the item, its hooks on its prompt, and one that shows it its pattern."""
        item = self._item
        steered_count = item.length - item.prompt.steered_from
        hooks = steering_hooks(
            self._network, [item.prompt.head_factors], lambda fed: last_positions(fed, steered_count)[None]
        )
        hooks += hooks_on_the_prompt(item, slice(0, self.read_rows.in_the_pass[0].start))
        if self._viewer.wants_any:
            hooks.append(Hook("pattern", self._show_pattern))
        return hooks

    def _show_pattern(self, layer: int, pattern: Float[Tensor, "1 head pos key"]) -> None:
        (rows,) = self.read_rows.in_the_pass
        self._viewer.show(layer, pattern[0, :, rows].to(torch.float32, copy=True))
