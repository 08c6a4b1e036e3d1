"""Many items in one pass, end to end and without padding. Each attends by the same operations as if it were alone."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import torch

from interp.model.forward.attention import OWN_ATTENTION, Attended, Queries, Scoring
from interp.model.forward.fed_tokens import Fed
from interp.model.forward.hooks import Hook, apply_hooks
from interp.model.forward.items import Inputs, Item
from interp.model.forward.key_values import NO_PREFIX, Keys, KeyValues
from interp.model.forward.read_rows import ReadRows, hooks_on_the_prompt
from interp.model.forward.steered_heads import UNSTEERED, steering_hooks
from interp.model.forward.tree_attention import Outputs, Pattern, TreeAttention, TreeMask
from interp.model.network import last_logits_argument

_ROWS_IN_A_TREE = 384  # each branch's scores also span the other branches, which is wasted work


class Tree:
    """A prompt's tokens but the last, and then a branch for each item: that last token, and the item's target."""

    def __init__(self, items: Sequence[Item], prefix: KeyValues, is_whole: bool) -> None:
        """A target's last token predicts nothing, so it is fed only if the pass `is_whole`."""
        self.items = items
        self.prompt = items[0].prompt
        self.prefix = prefix
        self.trunk_length = len(self.prompt.ids) - 1
        ids = list(self.prompt.ids[:-1])
        positions = list(range(len(ids)))
        branches = [0] * len(ids)
        self.branch_starts = []
        for number, item in enumerate(items, 1):
            branch = [self.prompt.ids[-1], *(item.target if is_whole else item.target[:-1])]
            self.branch_starts.append(len(ids))
            ids += branch
            positions += range(self.trunk_length, self.trunk_length + len(branch))
            branches += [number] * len(branch)
        self.tokens = torch.tensor([ids, positions, branches])
        self.fed_count = len(ids) - prefix.length
        self.fed_trunk_length = self.trunk_length - prefix.length

    def with_prefix(self, layer: int, key: Keys, value: Keys) -> tuple[Keys, Keys]:
        """All of its keys and values in one layer. Those that a later item builds on are kept."""
        if length := self.prefix.length:
            earlier_key, earlier_value = self.prefix.by_layer[layer]
            key = torch.cat([earlier_key[:, :, :length], key], 2)
            value = torch.cat([earlier_value[:, :, :length], value], 2)
        key = key.contiguous()
        value = value.contiguous()
        self.items[0].keep.keep(layer, key, value)
        return key, value

    def show_pattern(self, layer: int, rows: slice, pattern: Pattern) -> None:
        """Give each item's hooks its own of these rows, without the keys of the other branches."""
        for item, start in zip(self.items, self.branch_starts, strict=True):
            first = max(start, rows.start)
            stop = min(start + item.row_count, rows.stop)
            if first >= stop or not any(hook.part == "pattern" for hook in item.hooks):
                continue
            own = pattern[:, first - rows.start : stop - rows.start, :stop]
            if start > self.trunk_length:
                own = torch.cat([own[..., : self.trunk_length], own[..., start:]], -1)
            apply_hooks(item.hooks, "pattern", layer, own)


class Packed:
    """The layout of one pass under interp's own attention."""

    def __init__(self, network: Any, items: Sequence[Item], hooks: Sequence[Hook], *, is_whole: bool) -> None:
        """`hooks` are those of the pass. A whole pass takes no prefix, and leaves none."""
        self._network = network
        self._hooks = hooks
        self._is_whole = is_whole
        self.trees = [Tree(items, NO_PREFIX, True)] if is_whole else list(_trees(items))
        self._tokens = [tree.tokens.to(network.device) for tree in self.trees]
        self._masks = [
            TreeMask(tokens[1], tokens[2], tree.prompt.blocked)
            for tree, tokens in zip(self.trees, self._tokens, strict=True)
        ]
        *self._offsets, self.fed_count = accumulate((tree.fed_count for tree in self.trees), initial=0)
        firsts = [
            offset + start - tree.prefix.length
            for tree, offset in zip(self.trees, self._offsets, strict=True)
            for start in tree.branch_starts
        ]
        self.read_rows = ReadRows(items, firsts)
        self.short_layer: int | None = None  # in this one, the rows that are not read are not computed
        self._shows_all_rows = items[0].whole and any(hook.part == "pattern" for hook in hooks)

    def inputs(self, *, needs_logits: bool) -> Inputs:
        """The logits, if they are needed, are those from the first read row on."""
        fed = [tokens[:, tree.prefix.length :] for tree, tokens in zip(self.trees, self._tokens, strict=True)]
        ids, positions, _ = torch.cat(fed, 1).split(1)
        keywords = {
            "position_ids": positions,
            # Without a mask, transformers would build one for each place where the positions start again.
            "attention_mask": torch.ones_like(ids),
            "use_cache": False,
            "layout": self,
        }
        if needs_logits:
            keywords |= last_logits_argument(self._network, self.fed_count - self.read_rows.in_the_pass[0].start)
        placed = [
            Fed(tree.prompt.placed, 0, offset, tree.tokens[1, tree.prefix.length :].tolist())
            for tree, offset in zip(self.trees, self._offsets, strict=True)
            if tree.prompt.placed
        ]
        return Inputs(ids, keywords, OWN_ATTENTION, needs_logits, placed)

    def hooks(self) -> list[Hook]:
        """Those that steer the items, and their hooks on their prompts."""
        hooks = self._steering()
        for tree, offset in zip(self.trees, self._offsets, strict=True):
            hooks += hooks_on_the_prompt(tree.items[0], slice(offset, offset + tree.fed_trunk_length))
        return hooks

    def _steering(self) -> list[Hook]:
        sets = [tree.prompt.head_factors for tree in self.trees]
        if not any(sets):
            return []
        by_tree = []
        for number, tree in enumerate(self.trees, 1):
            positions = tree.tokens[1, tree.prefix.length :]
            by_tree.append(torch.where(positions >= tree.prompt.steered_from, number, UNSTEERED))
        by_position = torch.cat(by_tree)[None]
        return steering_hooks(self._network, sets, lambda _: by_position)

    def attend(self, query: Queries, key: Keys, value: Keys, scoring: Scoring) -> Attended:
        output = query.new_zeros(query.transpose(1, 2).shape)
        sizes = [tree.fed_count for tree in self.trees]
        parts = (tensor.split(sizes, 2) for tensor in (query, key, value))
        for tree, mask, offset, own_query, own_key, own_value in zip(
            self.trees, self._masks, self._offsets, *parts, strict=True
        ):
            if not self._is_whole:
                own_key, own_value = tree.with_prefix(scoring.layer, own_key, own_value)
            attention = TreeAttention(own_query, own_key, own_value, tree.prefix.length, mask, scoring)
            self._fill(output[0, offset : offset + tree.fed_count].transpose(0, 1), tree, attention)
        return output

    def _fill(self, output: Outputs, tree: Tree, attention: TreeAttention) -> None:
        layer = attention.scoring.layer
        first_eager = 0 if self._shows_all_rows else tree.trunk_length
        if layer != self.short_layer and attention.first_row < first_eager:
            for rows, mixed in attention.fused_rows(first_eager):
                output[:, attention.fed(rows)] = mixed
        change_scores = partial(apply_hooks, self._hooks, "attn_scores", layer)
        for rows, pattern, mixed in attention.eager_rows(first_eager, attention.key.shape[2], change_scores):
            apply_hooks(self._hooks, "pattern", layer, pattern)
            tree.show_pattern(layer, rows, pattern)
            output[:, attention.fed(rows)] = mixed


def sharing_a_prompt(items: Sequence[Item]) -> Iterator[list[Item]]:
    """The runs of neighbours whose prompt is computed once. Only the first of each may keep its keys and values."""
    together = list(items[:1])
    for item in items[1:]:
        first = together[0]
        is_alike = item.prompt is first.prompt and item.prefix is first.prefix
        if not is_alike or item.prompt_hooks is not first.prompt_hooks or item.keep.length:
            yield together
            together = []
        together.append(item)
    yield together


def _trees(items: Sequence[Item]) -> Iterator[Tree]:
    being_filled: set[int] = set()
    for together in sharing_a_prompt(items):
        first = together[0]
        trunk_length = len(first.prompt.ids) - 1  # the last token is read, so it is always computed
        is_known = bool(first.prefix.by_layer) or id(first.prefix.by_layer) in being_filled
        prefix = first.prefix.cut(trunk_length) if is_known else NO_PREFIX
        being_filled.add(id(first.keep.by_layer))
        step = len(together)
        if prefix.length == trunk_length:
            step = max(1, _ROWS_IN_A_TREE // max(item.row_count for item in together))
        for start in range(0, len(together), step):
            yield Tree(together[start : start + step], prefix, is_whole=False)
