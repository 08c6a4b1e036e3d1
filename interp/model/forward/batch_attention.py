"""Attention for all the trees of a pass at once. A GPU would spend longer starting each tree's kernels than in them.

The trees are gathered side by side and padded, for this step alone. One SDPA call takes every prompt's rows, and one
product takes the rows that are read. Any device and any dtype has those two, unlike a variable-length kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from interp.model.forward.attention import Attended, Queries, Scoring
from interp.model.forward.hooks import apply_hooks
from interp.model.forward.key_values import NO_PREFIX, Keys, KeyValues
from interp.model.forward.span_attention import span_attention, span_members
from interp.model.forward.trees import Tree

_MOST_KEYS = 2**17  # with their padding
_MOST_PAIRS = {"read": 2**21, "prompt": 2**27}  # of a query and a key, for each head and in a mask
_MOST_PADDING = 2  # times the real keys
_MOST_EMPTY_ROWS = 1.5  # the causal kernel needs a query for each key of a prefix too. Beyond this, a mask is faster
_NEVER = 2**40  # a position after every real one

Pattern = Float[Tensor, "tree head row key"]
Mixed = Float[Tensor, "tree head row d_head"]


def suits_one_call(trees: Sequence[Tree]) -> bool:
    """Trees that are huge, or of very different sizes, are better taken one by one."""
    keys = len(trees) * max(tree.length for tree in trees)
    return (
        keys <= min(_MOST_KEYS, _MOST_PADDING * sum(tree.length for tree in trees))
        and keys * max(tree.length - tree.trunk_length for tree in trees) <= _MOST_PAIRS["read"]
        and keys * max(tree.fed_trunk_length for tree in trees) <= _MOST_PAIRS["prompt"]
    )


@dataclass(frozen=True)
class _Rows:
    """One kind of rows, side by side for all trees. A tree with fewer repeats its last."""

    queries: Int[Tensor, "tree row"]  # where each lies among the tokens that are fed
    columns: Int[Tensor, "tree row"]  # and among its tree's keys
    real: Int[Tensor, " fed_row"]  # those that are no padding, in the flattened table
    fed: Int[Tensor, " fed_row"]  # where those lie among the tokens that are fed

    def to(self, device: torch.device) -> "_Rows":
        return _Rows(*(table.to(device) for table in vars(self).values()))


@dataclass(frozen=True)
class _Tables:
    """The layout of a pass on one device. Keys come from a pool: those that are fed, and then the earlier passes'."""

    keys: Int[Tensor, "tree key"]
    positions: Int[Tensor, "tree key"]
    branches: Int[Tensor, "tree key"]
    seen_until: Int[Tensor, "tree key"]  # the position from which a key is blocked
    members: Float[Tensor, "tree key span"]
    kept: Int[Tensor, " key"]  # those that later items build on
    prompt_rows: _Rows
    read_rows: _Rows

    def to(self, device: torch.device) -> "_Tables":
        return _Tables(*(table.to(device) for table in vars(self).values()))

    def visible(self, rows: _Rows, window: int | None) -> Bool[Tensor, "tree 1 row key"]:
        """As `TreeMask.visible`."""
        own_positions = self.positions.gather(1, rows.columns)[..., None]
        own_branches = self.branches.gather(1, rows.columns)[..., None]
        positions = self.positions[:, None]
        branches = self.branches[:, None]
        visible = (own_positions >= positions) & (own_positions < self.seen_until[:, None])
        if window:
            visible &= own_positions - window < positions
        return (visible & ((branches == 0) | (branches == own_branches)))[:, None]


class BatchAttention:
    """The attention of one packed pass, layer after layer."""

    def __init__(self, trees: Sequence[Tree], device: torch.device) -> None:
        self._trees = trees
        self._earlier = _earlier_prefixes(trees)
        self._keeping = [tree.items[0].keep for tree in trees if tree.items[0].keep.length]
        self._longest_trunk = max(tree.trunk_length for tree in trees)
        self._has_prompt_rows = any(tree.fed_trunk_length for tree in trees)
        self._is_blocked = any(tree.prompt.blocked for tree in trees)
        self._has_every_row = self._longest_trunk <= _MOST_EMPTY_ROWS * max(tree.fed_trunk_length for tree in trees)
        self._wants_sums = any(viewer.wants_sums for tree in trees for viewer in tree.viewers)
        keys, kept = self._places_in_the_pool()
        self._kept_lengths = list(map(len, kept))
        self._tables = {device: self._laid_out(keys, kept).to(device)}
        self._masks: dict[tuple[str, int | None, torch.device], Tensor] = {}

    def attend(self, query: Queries, key: Keys, value: Keys, scoring: Scoring, *, is_short: bool) -> Attended:
        """If the layer `is_short`, only the rows that are read are computed."""
        if query.device not in self._tables:
            self._tables[query.device] = next(iter(self._tables.values())).to(query.device)
        tables = self._tables[query.device]
        pools = [self._pool(scoring.layer, side, states) for side, states in enumerate((key, value))]
        self._keep(scoring.layer, pools, tables.kept)
        key, value = (_side_by_side(pool, tables.keys) for pool in pools)
        queries = query[0].transpose(0, 1)
        output = query.new_zeros(queries.shape)
        if self._has_prompt_rows and not is_short:
            mixed = self._of_prompt_rows(_side_by_side(queries, tables.prompt_rows.queries), key, value, scoring)
            _put_back(output, mixed, tables.prompt_rows)
        hidden = self._mask("read", scoring.window, query.device)
        pattern, mixed = _eagerly(_side_by_side(queries, tables.read_rows.queries), key, value, hidden, scoring)
        _put_back(output, mixed, tables.read_rows)
        self._show(scoring.layer, pattern, tables)
        return output[None]

    def _of_prompt_rows(self, query: Queries, key: Keys, value: Keys, scoring: Scoring) -> Mixed:
        if scoring.cap or scoring.sinks is not None:  # SDPA has neither
            step = max(1, _MOST_PAIRS["read"] // (len(key) * key.shape[2]))
            hidden = ~self._mask("prompt", scoring.window, key.device)
            wide = key.float(), value.float()
            chunks = zip(query.split(step, 2), hidden.split(step, 2), strict=True)
            return torch.cat([_eagerly(rows, *wide, mask, scoring)[1].to(query.dtype) for rows, mask in chunks], 2)
        # With grouped heads, some GPU kernels fall back on the full matrix.
        key, value = (part.repeat_interleave(query.shape[1] // key.shape[1], 1) for part in (key, value))
        is_within_the_window = self._longest_trunk <= (scoring.window or _NEVER)
        if self._has_every_row and is_within_the_window and not self._is_blocked:
            # A tree's branches and its padding come after its prompt, so no real row sees them.
            key, value = (part[:, :, : self._longest_trunk] for part in (key, value))
            return scaled_dot_product_attention(query, key, value, scale=scoring.scaling, is_causal=True)
        visible = self._mask("prompt", scoring.window, key.device)
        return scaled_dot_product_attention(query, key, value, scale=scoring.scaling, attn_mask=visible)

    def _mask(self, kind: str, window: int | None, device: torch.device) -> Bool[Tensor, "tree 1 row key"]:
        """What the "prompt" rows see, or what is hidden from the "read" ones. Each layer needs the same."""
        if (kind, window, device) not in self._masks:
            tables = self._tables[device]
            visible = tables.visible(tables.prompt_rows if kind == "prompt" else tables.read_rows, window)
            self._masks[kind, window, device] = visible if kind == "prompt" else ~visible
        return self._masks[kind, window, device]

    def _pool(self, layer: int, side: int, states: Keys) -> Float[Tensor, "key kv_head d_head"]:
        """`side` is 0 for the keys, and 1 for the values."""
        earlier = [prefix.by_layer[layer][side][:, :, : prefix.length] for prefix in self._earlier.values()]
        parts = [part[0].transpose(0, 1) for part in (states, *earlier)]
        return torch.cat(parts) if earlier else parts[0]

    def _keep(self, layer: int, pools: Sequence[Tensor], kept: Tensor) -> None:
        """Each gets a copy of its own, since a view would keep all the others alive."""
        if not self._keeping:
            return
        split_into_copies = torch.ops.aten.split_with_sizes_copy
        copies = [split_into_copies(pool.index_select(0, kept), self._kept_lengths) for pool in pools]
        for keep, key, value in zip(self._keeping, *copies, strict=True):
            keep.by_layer[layer] = key.transpose(0, 1)[None], value.transpose(0, 1)[None]

    def _show(self, layer: int, pattern: Pattern, tables: _Tables) -> None:
        sums = span_attention(pattern, tables.members) if self._wants_sums else None
        for number, tree in enumerate(self._trees):
            for viewer, start in zip(tree.viewers, tree.branch_starts, strict=True):
                item = viewer.item
                rows = slice(start - tree.trunk_length, start - tree.trunk_length + item.row_count)
                if viewer.wants_pattern:
                    own = tree.seen_by_branch(start, pattern[number, :, rows, : start + item.row_count])
                    apply_hooks(item.hooks, "pattern", layer, own)
                if viewer.wants_sums and sums is not None:
                    apply_hooks(item.hooks, "span_attention", layer, sums[number, rows, : 1 + len(tree.prompt.spans)])

    def _places_in_the_pool(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Those of each tree's keys, and those of the keys of each that keeps any."""
        first = sum(tree.fed_count for tree in self._trees)
        known = {}
        for identity, prefix in self._earlier.items():
            known[identity] = np.arange(first, first + prefix.length)
            first += prefix.length
        keys = []
        kept = []
        first = 0
        for tree in self._trees:
            own = np.arange(first, first + tree.fed_count)
            first += tree.fed_count
            if tree.prefix.length:
                own = np.concatenate([known[id(tree.prefix.by_layer)][: tree.prefix.length], own])
            keys.append(own)
            if (keep := tree.items[0].keep).length:
                kept.append(own[: keep.length])
                known[id(keep.by_layer)] = kept[-1]
        return keys, kept

    def _laid_out(self, keys: Sequence[np.ndarray], kept: Sequence[np.ndarray]) -> _Tables:
        trees = self._trees
        shape = len(trees), max(tree.length for tree in trees)
        in_the_pool = np.zeros(shape, dtype=np.int64)
        branches = np.zeros(shape, dtype=np.int64)
        positions = np.full(shape, _NEVER)
        seen_until = np.full(shape, _NEVER)
        members = np.zeros((*shape, max(len(tree.prompt.spans) for tree in trees)), dtype=np.float32)
        for number, tree in enumerate(trees):
            in_the_pool[number, : tree.length] = keys[number]
            in_the_pool[number, tree.length :] = keys[number][-1]  # so that no tree reads another's values
            positions[number, : tree.length] = tree.tokens[1]
            branches[number, : tree.length] = tree.tokens[2]
            for start, end in tree.prompt.blocked:
                is_blocked = (start <= positions[number]) & (positions[number] < end)
                np.minimum(seen_until[number], end, out=seen_until[number], where=is_blocked)
            own = span_members(tree.prompt.spans)[: tree.length]
            members[number, : len(own), : own.shape[1]] = own
        all_kept = np.concatenate([np.arange(0), *kept])
        prompt_rows = [range(0 if self._has_every_row else tree.prefix.length, tree.trunk_length) for tree in trees]
        return _Tables(
            keys=torch.from_numpy(in_the_pool),
            positions=torch.from_numpy(positions),
            branches=torch.from_numpy(branches),
            seen_until=torch.from_numpy(seen_until),
            members=torch.from_numpy(members),
            kept=torch.from_numpy(all_kept),
            prompt_rows=_rows(trees, prompt_rows),
            read_rows=_rows(trees, [range(tree.trunk_length, tree.length) for tree in trees]),
        )


def _earlier_prefixes(trees: Sequence[Tree]) -> dict[int, KeyValues]:
    """Those that earlier passes have filled, by the identity of their tensors, as far as any tree takes each."""
    earlier: dict[int, KeyValues] = {}
    being_filled = set()
    for tree in trees:
        identity = id(tree.prefix.by_layer)
        if identity not in being_filled and tree.prefix.length > earlier.get(identity, NO_PREFIX).length:
            earlier[identity] = tree.prefix
        being_filled.add(id(tree.items[0].keep.by_layer))
    return earlier


def _rows(trees: Sequence[Tree], wanted: Sequence[range]) -> _Rows:
    """`wanted` has each tree's rows, as columns of its keys. A row within its prefix has no query, and is padding."""
    steps = np.arange(max(map(len, wanted)))
    columns = np.array([own.start + steps for own in wanted])
    stops = np.array([[own.stop] for own in wanted])
    prefix_lengths = np.array([[tree.prefix.length] for tree in trees])
    offsets = np.array([*accumulate((tree.fed_count for tree in trees[:-1]), initial=0)])[:, None]
    is_real = (prefix_lengths <= columns) & (columns < stops)
    columns = np.maximum(np.minimum(columns, stops - 1), prefix_lengths)
    queries = offsets + columns - prefix_lengths
    return _Rows(*map(torch.from_numpy, (queries, columns, np.flatnonzero(is_real), queries[is_real])))


def _side_by_side(states: Float[Tensor, "pos head d_head"], places: Int[Tensor, "tree row"]) -> Mixed:
    return states.index_select(0, places.flatten()).unflatten(0, places.shape).transpose(1, 2)


def _put_back(output: Float[Tensor, "pos head d_head"], mixed: Mixed, rows: _Rows) -> None:
    real = mixed.transpose(1, 2).flatten(0, 1).index_select(0, rows.real)
    output.index_copy_(0, rows.fed, real.to(output.dtype))


def _eagerly(query: Queries, key: Keys, value: Keys, hidden: Tensor, scoring: Scoring) -> tuple[Pattern, Mixed]:
    """In float32, since float16 products can overflow."""
    trees, heads, rows, d_head = query.shape
    kv_heads = key.shape[1]
    grouped = (query.float() * scoring.scaling).reshape(trees, kv_heads, -1, d_head)
    scores = scoring.capped((grouped @ key.float().mT).view(trees, heads, rows, -1))
    pattern = scoring.softmax(scores.masked_fill_(hidden, -torch.inf))
    mixed = pattern.view(trees, kv_heads, heads // kv_heads * rows, -1) @ value.float()
    return pattern, mixed.view(trees, heads, rows, d_head)
