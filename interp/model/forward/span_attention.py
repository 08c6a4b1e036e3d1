"""The attention on a prompt's spans and its entropy, which is all that a probe keeps of a pattern."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.text import Span
from interp.model.forward.hooks import apply_hooks
from interp.model.forward.items import Item


def span_members(spans: Sequence[Span]) -> Float[np.ndarray, "key span"]:
    """1 where a key lies in a span. It ends with the last of those keys."""
    members = np.zeros((max((end for _, end in spans), default=0), len(spans)), dtype=np.float32)
    for column, (start, end) in enumerate(spans):
        members[start:end, column] = 1
    return members


def span_attention(
    pattern: Float[Tensor, "... head row key"], members: Float[Tensor, "... key span"]
) -> Float[Tensor, "... row 1+span"]:
    """Each row's entropy in nats, and then its attention on each span, as means over the heads."""
    keys = min(pattern.shape[-1], members.shape[-2])
    on_spans = pattern.mean(-3)[..., :keys] @ members[..., :keys, :]
    logs = pattern.clamp_min(torch.finfo(pattern.dtype).tiny).log_()
    entropy = -logs.mul_(pattern).sum(-1).mean(-2)
    return torch.cat([entropy[..., None], on_spans], -1)


class PatternViewer:
    """Shows one item's hooks its pattern, or the sums of that."""

    def __init__(self, item: Item) -> None:
        parts = {hook.part for hook in item.hooks}
        self.item = item
        self.wants_pattern = "pattern" in parts
        self.wants_sums = "span_attention" in parts
        self._members: dict[torch.device, Tensor] = {}

    @property
    def wants_any(self) -> bool:
        return self.wants_pattern or self.wants_sums

    def show(self, layer: int, pattern: Float[Tensor, "head row key"]) -> None:
        apply_hooks(self.item.hooks, "pattern", layer, pattern)
        if not self.wants_sums:
            return
        if pattern.device not in self._members:
            self._members[pattern.device] = torch.tensor(span_members(self.item.prompt.spans), device=pattern.device)
        sums = span_attention(pattern, self._members[pattern.device])
        apply_hooks(self.item.hooks, "span_attention", layer, sums)
