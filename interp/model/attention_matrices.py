"""One prompt's attention probabilities, kept whole."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

AttentionRows = Float[Tensor, "head row key"]


class AttentionMatrices:
    """The attention probabilities of some layers, filled in as their rows arrive."""

    def __init__(self, layers: Sequence[int], rows: int, keys: int) -> None:
        self._places = {layer: place for place, layer in enumerate(layers)}
        self._filled = dict.fromkeys(layers, 0)
        self._size = rows, keys
        self.values = torch.empty(0)

    def add(self, layer: int, rows: AttentionRows) -> None:
        """Takes the layer's next few rows. The keys that they lack lie after them, and get no attention."""
        if layer not in self._places:
            return
        heads, count, keys = rows.shape
        if not self.values.numel():
            with torch.inference_mode(False):  # users get this tensor, and may change it
                self.values = torch.zeros(len(self._places), heads, *self._size, device=rows.device)
        first = self._filled[layer]
        self.values[self._places[layer], :, first : first + count, :keys] = rows.to(self.values.device)
        self._filled[layer] += count


def matrices_of(layers: Sequence[int], rows: int, keys: int) -> AttentionMatrices | None:
    return AttentionMatrices(layers, rows, keys) if layers else None
