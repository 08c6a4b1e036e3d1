"""Items that share a prompt, laid out as one tree."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from interp.model.forward.items import Item
from interp.model.forward.key_values import NO_PREFIX, Keys, KeyValues
from interp.model.forward.span_attention import PatternViewer
from interp.model.forward.tree_attention import Pattern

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
        self.tokens = np.array([ids, positions, branches], dtype=np.int64)
        self.viewers = [PatternViewer(item) for item in items]
        self.length = len(ids)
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
        for viewer, start in zip(self.viewers, self.branch_starts, strict=True):
            first = max(start, rows.start)
            stop = min(start + viewer.item.row_count, rows.stop)
            if first < stop and viewer.wants_any:
                viewer.show(
                    layer, self.seen_by_branch(start, pattern[:, first - rows.start : stop - rows.start, :stop])
                )

    def seen_by_branch(self, start: int, pattern: Pattern) -> Pattern:
        """The pattern of the branch that begins at `start`, without the keys of the branches before it."""
        if start == self.trunk_length:
            return pattern
        return torch.cat([pattern[..., : self.trunk_length], pattern[..., start:]], -1)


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


def trees_of(items: Sequence[Item]) -> Iterator[Tree]:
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
