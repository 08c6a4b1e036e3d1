"""Attention within one prompt and its targets. The few rows that are read are eager, and SDPA takes the others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from interp.core.text import Span
from interp.model.forward.attention import Queries, Scoring
from interp.model.forward.key_values import Keys

_MOST_PROBABILITIES = 2**22  # at a time, so that a long target on a long prompt builds no full matrix
_QUERIES_UNDER_A_MASK = {"cpu": 256, "cuda": 2048}

Pattern = Float[Tensor, "head row key"]
Outputs = Float[Tensor, "head row d_head"]


@dataclass(frozen=True)
class TreeMask:
    """Which keys each row sees: the earlier ones of the prompt and of its own branch, unless they are blocked."""

    positions: Int[Tensor, " key"]
    branches: Int[Tensor, " key"]  # 0 in the prompt, 1 in the first branch, 2 in the second
    blocked: Sequence[Span]
    _kept: dict[tuple[Any, ...], Tensor] = field(default_factory=dict)

    def visible(self, rows: slice, keys: slice, window: int | None, device: torch.device) -> Bool[Tensor, "row key"]:
        positions = self.positions.to(device)
        branches = self.branches.to(device)
        visible = positions[rows, None] >= positions[keys]
        if window:
            visible &= positions[rows, None] - window < positions[keys]
        for start, end in self.blocked:
            # Its own rows still see it, or a window could leave one of them nothing to attend to.
            visible &= (positions[keys] < start) | (positions[keys] >= end) | (positions[rows, None] < end)
        return visible & ((branches[keys] == 0) | (branches[keys] == branches[rows, None]))

    def hidden(self, rows: slice, window: int | None, device: torch.device) -> Bool[Tensor, "row key"]:
        """The mask of the last rows is kept for the other layers. Mostly those are all the rows that are read."""
        if rows.stop < len(self.positions):
            return ~self.visible(rows, slice(0, rows.stop), window, device)
        kind = rows.start, window, device
        if kind not in self._kept:
            self._kept[kind] = ~self.visible(rows, slice(0, rows.stop), window, device)
        return self._kept[kind]


@dataclass(frozen=True)
class TreeAttention:
    """One layer's attention in one tree. Rows count from the prompt's start, also where that lies in a prefix."""

    query: Queries  # of the rows from `first_row` on
    key: Keys
    value: Keys
    first_row: int
    mask: TreeMask
    scoring: Scoring

    def fed(self, rows: slice) -> slice:
        return slice(rows.start - self.first_row, rows.stop - self.first_row)

    def eager_rows(
        self, start: int, stop: int, change_scores: Callable[[Pattern], Pattern] | None = None
    ) -> Iterator[tuple[slice, Pattern, Outputs]]:
        """A few rows at a time, with their probabilities and outputs, in float32: float16 products can overflow."""
        heads = self.query.shape[1]
        _, kv_heads, _, d_head = self.key.shape
        key = self.key[0].float()
        value = self.value[0].float()
        for rows in _chunks(start, stop, max(1, _MOST_PROBABILITIES // (heads * stop))):
            seen = slice(0, rows.stop)
            query = (self.query[0, :, self.fed(rows)].float() * self.scoring.scaling).reshape(kv_heads, -1, d_head)
            scores = self.scoring.capped(torch.bmm(query, key[:, seen].mT).view(heads, -1, rows.stop))
            if change_scores:
                scores = change_scores(scores)
            hidden = self.mask.hidden(rows, self.scoring.window, key.device)
            probabilities = self.scoring.softmax(scores.masked_fill_(hidden, -torch.inf))
            mixed = torch.bmm(probabilities.view(kv_heads, -1, rows.stop), value[:, seen])
            yield rows, probabilities, mixed.view(heads, -1, d_head)

    def fused_rows(self, stop: int) -> Iterator[tuple[slice, Outputs]]:
        """The outputs of the prompt's rows up to `stop`, whose probabilities nobody reads."""
        start = self.first_row
        window = self.scoring.window
        device = self.key.device
        if self.scoring.cap or self.scoring.sinks is not None:  # SDPA has neither
            yield from ((rows, mixed) for rows, _, mixed in self.eager_rows(start, stop))
        elif (window or stop) >= stop >= 3 * start and not self.mask.blocked:
            # The causal kernel needs a query for each key. A few empty ones cost less than a mask does.
            query = self.query[:, :, : stop - start]
            query = pad(query, (0, 0, start, 0)) if start else query.contiguous()
            yield slice(start, stop), self._sdpa(query, slice(0, stop), is_causal=True)[:, start:]
        else:
            for rows in _chunks(start, stop, _QUERIES_UNDER_A_MASK.get(device.type, 256)):
                seen = slice(max(0, rows.start - (window or stop)), rows.stop)
                visible = self.mask.visible(rows, seen, window, device)
                yield rows, self._sdpa(self.query[:, :, self.fed(rows)], seen, attn_mask=visible)

    def _sdpa(self, query: Queries, seen: slice, **masking: Any) -> Outputs:
        key = self.key[:, :, seen]
        value = self.value[:, :, seen]
        on_cpu = key.device.type == "cpu"
        if not on_cpu:  # with grouped heads, some GPU kernels fall back on the full matrix
            key, value = (part.repeat_interleave(query.shape[1] // key.shape[1], 1) for part in (key, value))
        scale = self.scoring.scaling
        return scaled_dot_product_attention(query, key, value, scale=scale, enable_gqa=on_cpu, **masking)[0]


def _chunks(start: int, stop: int, step: int) -> Iterator[slice]:
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))
