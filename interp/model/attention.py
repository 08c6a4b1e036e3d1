"""An attention function that spells out the few rows of probabilities that are read, and gives the rest to SDPA."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from interp.text import Span

READABLE = "interp"  # under this attention implementation, a network takes a `reading=` argument
_MOST_PROBABILITIES = 2**22  # at a time, so that a long target on a long prompt builds no full matrix
_QUERIES_UNDER_A_MASK = {"cpu": 256, "cuda": 2048}

Queries = Float[Tensor, "1 head pos d_head"]
Keys = Float[Tensor, "1 kv_head key d_head"]
KeysAndValues = dict[int, tuple[Keys, Keys]]  # by layer


@dataclass(frozen=True)
class Reading:
    """One prompt with its targets laid end to end. Each target sees the prompt and itself, as if alone."""

    positions: Int[Tensor, " key"]
    branches: Int[Tensor, " key"]  # 0 in the prompt, 1 in the first target, 2 in the second
    count: int  # how many rows to read, from the end
    report: Callable[[int, Float[Tensor, "head row key"]], None]  # takes a layer and its next few rows
    earlier: KeysAndValues = field(default_factory=dict)  # of the positions before those that are fed
    keep: int = 0  # how many of the first positions' keys and values to leave in `kept`
    kept: KeysAndValues = field(default_factory=dict)
    last_layer: int | None = None  # if given, its rows that are not read are not computed
    blocked: tuple[Span, ...] = ()  # of the prompt: keys that no later row sees


@dataclass(frozen=True)
class _Layer:
    """One layer's attention. Rows count from the prompt's start, also where that was computed earlier."""

    query: Queries
    key: Keys
    value: Keys
    scaling: float
    window: int | None
    cap: float | None
    reading: Reading

    @property
    def first_row(self) -> int:
        return self.key.shape[2] - self.query.shape[2]

    def fed(self, rows: slice) -> slice:
        return slice(rows.start - self.first_row, rows.stop - self.first_row)

    def visible(self, rows: slice, keys: slice) -> Bool[Tensor, "row key"]:
        positions = self.reading.positions.to(self.key.device)
        branches = self.reading.branches.to(self.key.device)
        visible = positions[rows, None] >= positions[keys]
        if self.window:
            visible &= positions[rows, None] - self.window < positions[keys]
        for start, end in self.reading.blocked:
            # Its own rows still see it, or a window could leave one of them nothing to attend to.
            visible &= (positions[keys] < start) | (positions[keys] >= end) | (positions[rows, None] < end)
        return visible & ((branches[keys] == 0) | (branches[keys] == branches[rows, None]))

    def spelt_out(self, start: int, stop: int) -> Iterator[tuple[slice, Float[Tensor, "head row key"], Tensor]]:
        """A few rows at a time, with their probabilities and outputs, in float32: float16 products can overflow."""
        heads = self.query.shape[1]
        _, kv_heads, _, d_head = self.key.shape
        key = self.key[0].float()
        value = self.value[0].float()
        for rows in _chunks(start, stop, max(1, _MOST_PROBABILITIES // (heads * stop))):
            seen = slice(0, rows.stop)
            query = (self.query[0, :, self.fed(rows)].float() * self.scaling).reshape(kv_heads, -1, d_head)
            scores = (query @ key[:, seen].mT).view(heads, -1, rows.stop)
            if self.cap:
                scores.div_(self.cap).tanh_().mul_(self.cap)
            probabilities = scores.masked_fill_(~self.visible(rows, seen), -torch.inf).softmax(-1)
            mixed = probabilities.view(kv_heads, -1, rows.stop) @ value[:, seen]
            yield rows, probabilities, mixed.view(heads, -1, d_head)

    def unread(self, stop: int) -> Iterator[tuple[slice, Float[Tensor, "head row d_head"]]]:
        """The outputs of the prompt's rows up to `stop`."""
        start = self.first_row
        if self.cap:  # SDPA has no soft cap
            yield from ((rows, mixed) for rows, _, mixed in self.spelt_out(start, stop))
        elif (self.window or stop) >= stop >= 3 * start and not self.reading.blocked:
            # The causal kernel needs a query for each key. A few empty ones cost less than a mask does.
            query = self.query[:, :, : stop - start]
            query = pad(query, (0, 0, start, 0)) if start else query
            yield slice(start, stop), self._sdpa(query, slice(0, stop), is_causal=True)[:, start:]
        else:
            for rows in _chunks(start, stop, _QUERIES_UNDER_A_MASK.get(self.key.device.type, 256)):
                seen = slice(max(0, rows.start - (self.window or stop)), rows.stop)
                yield rows, self._sdpa(self.query[:, :, self.fed(rows)], seen, attn_mask=self.visible(rows, seen))

    def _sdpa(self, query: Queries, seen: slice, **masking: Any) -> Float[Tensor, "head row d_head"]:
        key = self.key[:, :, seen]
        value = self.value[:, :, seen]
        on_cpu = key.device.type == "cpu"
        if not on_cpu:  # with grouped heads, some GPU kernels fall back on the full matrix
            key, value = (part.repeat_interleave(query.shape[1] // key.shape[1], 1) for part in (key, value))
        return scaled_dot_product_attention(query, key, value, scale=self.scaling, enable_gqa=on_cpu, **masking)[0]


def _chunks(start: int, stop: int, step: int) -> Iterator[slice]:
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def _attend(
    module: Any, query: Queries, key: Keys, value: Keys, _mask: None, *, reading: Reading, **options: Any
) -> tuple[Float[Tensor, "1 pos head d_head"], None]:
    index = module.layer_idx
    if earlier := reading.earlier.get(index):
        key = torch.cat([earlier[0], key], 2)
        value = torch.cat([earlier[1], value], 2)
    query = query.contiguous()
    key = key.contiguous()
    value = value.contiguous()
    if reading.keep:
        reading.kept[index] = key[:, :, : reading.keep].clone(), value[:, :, : reading.keep].clone()
    layer = _Layer(
        query, key, value, options["scaling"], options.get("sliding_window"), options.get("softcap"), reading
    )
    first_read = key.shape[2] - reading.count
    output = query.new_zeros(query.transpose(1, 2).shape)
    by_head = output[0].transpose(0, 1)
    if index != reading.last_layer and layer.first_row < first_read:
        for rows, mixed in layer.unread(first_read):
            by_head[:, layer.fed(rows)] = mixed
    for rows, probabilities, mixed in layer.spelt_out(first_read, key.shape[2]):
        reading.report(index, probabilities)
        by_head[:, layer.fed(rows)] = mixed
    return output, None


AttentionInterface.register(READABLE, _attend)
AttentionMaskInterface.register(READABLE, lambda *_, **__: None)  # a whole mask would grow with the square
