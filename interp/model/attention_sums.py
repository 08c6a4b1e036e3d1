"""What is kept of one prompt's attention: its sums on spans, its entropy and, where asked for, its matrices."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.text import Span

AttentionRows = Float[Tensor, "head row key"]

_MOST_WAITING = 2**21  # probabilities of one prompt
WAITING_BYTES = 4 * _MOST_WAITING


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


class AttentionSums:
    """Sums up the rows of each layer's attention, as means over the heads."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans = spans
        self._waiting: list[tuple[int, AttentionRows]] = []
        self._members: dict[torch.device, Float[Tensor, "key span"]] = {}
        self._sums: dict[int, list[Float[Tensor, "row span+1"]]] = {}  # the last column is the entropy
        self.layers: set[int] = set()

    def add(self, layer: int, rows: AttentionRows) -> None:
        """Takes the layer's next few rows. Small ones wait, so that a GPU sums up many layers in each operation."""
        self.layers.add(layer)
        if self._waiting and (rows.shape, rows.device) != (self._waiting[0][1].shape, self._waiting[0][1].device):
            self._sum_up()
        self._waiting.append((layer, rows))
        if rows.is_cpu or rows.shape.numel() * len(self._waiting) > _MOST_WAITING:
            self._sum_up()

    def means(self, device: torch.device) -> tuple[Float[Tensor, "layer span"], Tensor]:
        """The attention on each span and the entropy, by layer, as means over the rows."""
        self._sum_up()
        parts = [part.to(device) for layer in sorted(self._sums) for part in self._sums[layer]]
        means = torch.cat(parts).unflatten(0, (len(self._sums), -1)).mean(1)
        return means[:, :-1], means[:, -1]

    def _sum_up(self) -> None:
        if not self._waiting:
            return
        layers, waiting = zip(*self._waiting, strict=True)
        self._waiting = []
        rows = torch.stack(waiting) if len(waiting) > 1 else waiting[0][None]
        members = self._members_on(rows.device)
        keys = min(rows.shape[-1], len(members))
        on_spans = rows.mean(1)[..., :keys] @ members[:keys]
        logs = rows.clamp_min(torch.finfo(rows.dtype).tiny).log_()
        entropy = -logs.mul_(rows).sum(-1).mean(1)
        for layer, sums in zip(layers, torch.cat([on_spans, entropy[..., None]], -1).unbind(), strict=True):
            self._sums.setdefault(layer, []).append(sums)

    def _members_on(self, device: torch.device) -> Float[Tensor, "key span"]:
        """1 where a key lies in a span."""
        if device not in self._members:
            members = torch.zeros(max((end for _, end in self._spans), default=0), len(self._spans))
            for column, (start, end) in enumerate(self._spans):
                members[start:end, column] = 1
            self._members[device] = members.to(device)
        return self._members[device]
