"""Each head's attention from each statement of a response to each source of its prompt."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.text import Span


class SourceAttention:
    """Sums up rows of attention as they arrive, so that it holds nothing for each token."""

    def __init__(self, sources: Sequence[Span], statement_tokens: Sequence[int]) -> None:
        lengths = torch.tensor([end - start for start, end in sources])
        self._keys = torch.cat([torch.arange(*span) for span in sources])
        self._source_of_key = torch.arange(len(sources)).repeat_interleave(lengths)
        self._tokens = torch.tensor(statement_tokens)
        self._statement_of_row = torch.arange(len(statement_tokens)).repeat_interleave(self._tokens)
        self._size = len(statement_tokens), len(sources)
        self._sums: dict[int, Float[Tensor, "head statement source"]] = {}

    def add(self, layer: int, first: int, rows: Float[Tensor, "head row key"]) -> None:
        """Takes a layer's rows from `first` on."""
        statements = self._statement_of_row[first : first + rows.shape[1]]
        on_keys = rows.index_select(-1, self._keys.to(rows.device)).cpu()
        heads, _, keys = on_keys.shape
        if layer not in self._sums:
            self._sums[layer] = torch.zeros(heads, *self._size)
        present, places = statements.unique(return_inverse=True)
        by_statement = torch.zeros(heads, len(present), keys).index_add_(1, places, on_keys)
        by_source = torch.zeros(heads, len(present), self._size[1]).index_add_(2, self._source_of_key, by_statement)
        self._sums[layer].index_add_(1, present, by_source)

    def means(self) -> Float[Tensor, "statement source layer head"]:
        sums = torch.stack([self._sums[layer] for layer in sorted(self._sums)])
        return (sums / self._tokens[:, None]).permute(2, 3, 0, 1)
