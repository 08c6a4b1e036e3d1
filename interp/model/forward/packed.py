"""Many items in one pass, end to end and without padding. Each attends as if it were alone."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from interp.model.forward.attention import OWN_ATTENTION, Attended, Queries, Scoring
from interp.model.forward.batch_attention import BatchAttention, suits_one_call
from interp.model.forward.fed_tokens import Fed
from interp.model.forward.hooks import Hook, apply_hooks
from interp.model.forward.items import Inputs, Item
from interp.model.forward.key_values import NO_PREFIX, Keys
from interp.model.forward.read_rows import ReadRows, hooks_on_the_prompt
from interp.model.forward.steered_heads import UNSTEERED, steering_hooks
from interp.model.forward.tree_attention import Outputs, TreeAttention, TreeMask
from interp.model.forward.trees import Tree, trees_of
from interp.model.network import last_logits_argument


class Packed:
    """The layout of one pass under interp's own attention."""

    def __init__(self, network: Any, items: Sequence[Item], hooks: Sequence[Hook], *, is_whole: bool) -> None:
        """`hooks` are those of the pass. A whole pass takes no prefix, and leaves none."""
        self._network = network
        self._hooks = hooks
        self._is_whole = is_whole
        self.trees = [Tree(items, NO_PREFIX, True)] if is_whole else list(trees_of(items))
        tokens = torch.tensor(np.concatenate([tree.tokens for tree in self.trees], 1), device=network.device)
        self._tokens = tokens.split([tree.tokens.shape[1] for tree in self.trees], 1)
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
        self.read_rows = ReadRows(items, firsts, network.device)
        self.short_layer: int | None = None  # in this one, the rows that are not read are not computed
        self._shows_all_rows = items[0].whole and any(hook.part == "pattern" for hook in hooks)
        # A CPU gains nothing from few large calls. The hooks of a pass, and its gradients, take one tree at a time.
        sees_attention = any(hook.part in ("pattern", "attn_scores") for hook in hooks)
        goes_by_tree = is_whole or sees_attention or torch.is_grad_enabled() or network.device.type == "cpu"
        self._batch = None
        if not goes_by_tree and suits_one_call(self.trees):
            self._batch = BatchAttention(self.trees, network.device)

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
            positions = torch.tensor(tree.tokens[1, tree.prefix.length :])
            by_tree.append(torch.where(positions >= tree.prompt.steered_from, number, UNSTEERED))
        by_position = torch.cat(by_tree)[None]
        return steering_hooks(self._network, sets, lambda _: by_position)

    def attend(self, query: Queries, key: Keys, value: Keys, scoring: Scoring) -> Attended:
        if self._batch:
            return self._batch.attend(query, key, value, scoring, is_short=scoring.layer == self.short_layer)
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
