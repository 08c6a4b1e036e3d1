"""An attention function that spells out the few rows of probabilities that are read, and gives the rest to SDPA."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from interp.text import Span

READABLE = "interp"  # under this attention implementation, a network takes a `readings=` argument
_MOST_PROBABILITIES = 2**22  # at a time, so that a long target on a long prompt builds no full matrix
_QUERIES_UNDER_A_MASK = {"cpu": 256, "cuda": 2048}

Queries = Float[Tensor, "1 head pos d_head"]
Keys = Float[Tensor, "1 kv_head key d_head"]
Outputs = Float[Tensor, "head row d_head"]


@dataclass(frozen=True)
class Start:
    """The keys and values of a prompt's first `length` tokens. The tensors may go on beyond those.

    A pass fills `by_layer` as it goes, so a later prompt of the same pass can already build on it.
    """

    length: int = 0
    by_layer: dict[int, tuple[Keys, Keys]] = field(default_factory=dict)

    def cut(self, length: int) -> "Start":
        return Start(min(length, self.length), self.by_layer)


NO_START = Start()


@dataclass(frozen=True)
class Reading:
    """One prompt with its targets laid end to end. Each target sees the prompt and itself, as if alone."""

    positions: Int[Tensor, " key"]
    branches: Int[Tensor, " key"]  # 0 in the prompt, 1 in the first target, 2 in the second
    count: int  # how many rows to read, from the end
    report: Callable[[int, Float[Tensor, "head row key"]], None]  # takes a layer and its next few rows
    earlier: Start = NO_START  # of the positions before those that are fed
    kept: Start = NO_START  # to be filled, for a later prompt
    last_layer: int | None = None  # if given, its rows that are not read are not computed
    blocked: tuple[Span, ...] = ()  # of the prompt: keys that no later row sees
    hidden: dict[tuple[Any, ...], Tensor] = field(default_factory=dict)  # the read rows' mask, by device and window
    # By layer: factors on the read rows' scores, before the softmax. They cover the prompt's keys.
    score_factors: Mapping[int, Float[Tensor, "head key"]] = field(default_factory=dict)

    @property
    def fed_count(self) -> int:
        return len(self.positions) - self.earlier.length


@dataclass(frozen=True)
class _Layer:
    """One layer's attention in one prompt. Rows count from the prompt's start, also where that was computed earlier."""

    query: Queries
    key: Keys
    value: Keys
    reading: Reading
    scaling: float
    window: int | None
    cap: float | None
    sinks: Float[Tensor, " head"] | None  # a score that takes part in each head's softmax, and has no value

    @property
    def first_row(self) -> int:
        return self.reading.earlier.length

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

    def hidden(self, rows: slice) -> Bool[Tensor, "row key"]:
        """Kept for the other layers if it covers all the read rows, which then are few."""
        key_count = self.key.shape[2]
        if rows != slice(key_count - self.reading.count, key_count):
            return ~self.visible(rows, slice(0, rows.stop))
        kind = self.key.device, self.window
        if kind not in self.reading.hidden:
            self.reading.hidden[kind] = ~self.visible(rows, slice(0, rows.stop))
        return self.reading.hidden[kind]

    def spelt_out(
        self, start: int, stop: int, factors: Float[Tensor, "head key"] | None = None
    ) -> Iterator[tuple[slice, Float[Tensor, "head row key"], Outputs]]:
        """A few rows at a time, with their probabilities and outputs, in float32: float16 products can overflow."""
        heads = self.query.shape[1]
        _, kv_heads, _, d_head = self.key.shape
        key = self.key[0].float()
        value = self.value[0].float()
        for rows in _chunks(start, stop, max(1, _MOST_PROBABILITIES // (heads * stop))):
            seen = slice(0, rows.stop)
            query = (self.query[0, :, self.fed(rows)].float() * self.scaling).reshape(kv_heads, -1, d_head)
            scores = torch.bmm(query, key[:, seen].mT).view(heads, -1, rows.stop)
            if self.cap:
                scores = scores.div_(self.cap).tanh_() * self.cap  # a gradient needs the tanh as it is
            if factors is not None:
                scores = scores * pad(factors.to(scores.device), (0, rows.stop - factors.shape[1]), value=1)[:, None]
            probabilities = self._softmax(scores.masked_fill_(self.hidden(rows), -torch.inf))
            mixed = torch.bmm(probabilities.view(kv_heads, -1, rows.stop), value[:, seen])
            yield rows, probabilities, mixed.view(heads, -1, d_head)

    def _softmax(self, scores: Float[Tensor, "head row key"]) -> Float[Tensor, "head row key"]:
        if self.sinks is None:
            return scores.softmax(-1)
        total = torch.logaddexp(scores.logsumexp(-1, keepdim=True), self.sinks.float()[:, None, None])
        return (scores - total).exp_()

    def unread(self, stop: int) -> Iterator[tuple[slice, Outputs]]:
        """The outputs of the prompt's rows up to `stop`."""
        start = self.first_row
        if self.cap or self.sinks is not None:  # SDPA has neither
            yield from ((rows, mixed) for rows, _, mixed in self.spelt_out(start, stop))
        elif (self.window or stop) >= stop >= 3 * start and not self.reading.blocked:
            # The causal kernel needs a query for each key. A few empty ones cost less than a mask does.
            query = self.query[:, :, : stop - start]
            query = pad(query, (0, 0, start, 0)) if start else query.contiguous()
            yield slice(start, stop), self._sdpa(query, slice(0, stop), is_causal=True)[:, start:]
        else:
            for rows in _chunks(start, stop, _QUERIES_UNDER_A_MASK.get(self.key.device.type, 256)):
                seen = slice(max(0, rows.start - (self.window or stop)), rows.stop)
                yield rows, self._sdpa(self.query[:, :, self.fed(rows)], seen, attn_mask=self.visible(rows, seen))

    def _sdpa(self, query: Queries, seen: slice, **masking: Any) -> Outputs:
        key = self.key[:, :, seen]
        value = self.value[:, :, seen]
        on_cpu = key.device.type == "cpu"
        if not on_cpu:  # with grouped heads, some GPU kernels fall back on the full matrix
            key, value = (part.repeat_interleave(query.shape[1] // key.shape[1], 1) for part in (key, value))
        return scaled_dot_product_attention(query, key, value, scale=self.scaling, enable_gqa=on_cpu, **masking)[0]


def _chunks(start: int, stop: int, step: int) -> Iterator[slice]:
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def _attend(
    module: Any, query: Queries, key: Keys, value: Keys, _mask: None, *, readings: Sequence[Reading], **options: Any
) -> tuple[Float[Tensor, "1 pos head d_head"], None]:
    """The prompts of a pass lie end to end. Each attends within itself, by the same operations as if it were alone."""
    index = module.layer_idx
    window = options.get("sliding_window", getattr(module, "sliding_window", None))  # Qwen2-MoE does not pass its own
    output = query.new_zeros(query.transpose(1, 2).shape)
    sizes = [reading.fed_count for reading in readings]
    parts = (tensor.split(sizes, 2) for tensor in (query, key, value))
    for reading, end, own_query, own_key, own_value in zip(readings, accumulate(sizes), *parts, strict=True):
        layer = _Layer(
            own_query,
            *_with_earlier(reading, index, own_key, own_value),
            reading,
            scaling=options["scaling"],
            window=window,
            cap=options.get("softcap"),
            sinks=options.get("s_aux"),
        )
        _fill(output[0, end - reading.fed_count : end].transpose(0, 1), layer, index)
    return output, None


def _with_earlier(reading: Reading, index: int, key: Keys, value: Keys) -> tuple[Keys, Keys]:
    """All of a prompt's keys and values in one layer. Those that a later prompt builds on are kept."""
    if length := reading.earlier.length:
        earlier_key, earlier_value = reading.earlier.by_layer[index]
        key = torch.cat([earlier_key[:, :, :length], key], 2)
        value = torch.cat([earlier_value[:, :, :length], value], 2)
    key = key.contiguous()
    value = value.contiguous()
    if length := reading.kept.length:
        reading.kept.by_layer[index] = key[:, :, :length].clone(), value[:, :, :length].clone()
    return key, value


def _fill(output: Outputs, layer: _Layer, index: int) -> None:
    reading = layer.reading
    key_count = layer.key.shape[2]
    first_read = key_count - reading.count
    if index != reading.last_layer and layer.first_row < first_read:
        for rows, mixed in layer.unread(first_read):
            output[:, layer.fed(rows)] = mixed
    for rows, probabilities, mixed in layer.spelt_out(first_read, key_count, reading.score_factors.get(index)):
        reading.report(index, probabilities)
        output[:, layer.fed(rows)] = mixed


AttentionInterface.register(READABLE, _attend)
AttentionMaskInterface.register(READABLE, lambda *_, **__: None)  # a whole mask would grow with the square
