"""Activation patching: one run's outputs at the target's positions, put into another run."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import cycle, product

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from interp.data.prompts.tokens import Prompt
from interp.model.forward.batching import Batcher, Cost
from interp.model.forward.hooks import Hook, Part
from interp.model.forward.items import Item, Output
from interp.model.forward.runner import Runner
from interp.model.hardware import memory_guard
from interp.model.loaded import Model, require_finite
from interp.probes.patched import COMPONENTS, Patched

Site = tuple[str, int]  # a component and a layer
Target = Sequence[int]

_PARTS: dict[str, Part] = {"ffn": "mlp_out", "attention": "attn_out", "residual": "resid_post"}


class _Activations:
    """Its `hooks`, on an item, keep every site's output, for another item to take."""

    def __init__(self) -> None:
        self._outputs: dict[Site, list[Float[Tensor, "row d_model"]]] = defaultdict(list)  # an FFN may add two terms
        self.hooks = [Hook(part, partial(self._keep, component)) for component, part in _PARTS.items()]

    def patch(self, site: Site) -> Hook:
        component, layer = site
        terms = cycle(self._outputs[site])
        return Hook(_PARTS[component], lambda _layer, _own: next(terms), [layer])

    def _keep(self, component: str, layer: int, rows: Tensor) -> None:
        self._outputs[component, layer].append(rows)


class Patcher:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._runner = Runner(model.backend)
        self._batcher = Batcher(model.network)

    def each_site(self, source: Prompt, edited: Prompt, targets: Sequence[Target]) -> Patched:
        sites = product(COMPONENTS, range(self._model.layer_count))
        before, after = self.patch(source, edited, targets, [[], *([site] for site in sites)])
        return Patched(before, after[0], after[1:].reshape(len(COMPONENTS), -1, len(targets)))

    def patch(
        self, source: Prompt, edited: Prompt, targets: Sequence[Target], variants: Sequence[Collection[Site]]
    ) -> tuple[Float[np.ndarray, " target"], Float[np.ndarray, "variant target"]]:
        """Each target's log-probability after `source`; and after `edited`, with each variant's sites from there."""
        runner = self._runner
        longest = max(map(len, targets))
        most_together = None if runner.packs(len(edited.ids) + longest) else 1
        kept = [_Activations() for _ in targets]
        with memory_guard(f"patching a prompt of {len(edited.ids):,} tokens"):
            source_prefix = runner.prefill(source, target_length=longest)
            prefix = runner.prefill(edited, source_prefix.cut(source.in_common(edited)), target_length=longest)
            unpatched = [Item(source, one, own.hooks, source_prefix) for one, own in zip(targets, kept, strict=True)]
            before = _totals(runner.forward(unpatched))

            def patched(batch: list[tuple[Collection[Site], int]]) -> list[Tensor]:
                items = [Item(edited, targets[at], list(map(kept[at].patch, sites)), prefix) for sites, at in batch]
                return list(_totals(runner.forward(items)))

            units = product(variants, range(len(targets)))
            after = torch.stack(self._batcher.map(units, patched, lambda _: Cost(longest, 0, most_together)))
        require_finite(self._model, before, after)
        return before.numpy(), after.view(len(variants), -1).numpy()


def _totals(outputs: Sequence[Output]) -> Float[Tensor, " item"]:
    """Each target's log-probability, summed in float64 after one copy from the device."""
    logprobs = torch.cat([output.logprobs for output in outputs]).cpu().double()
    return torch.stack([part.sum() for part in logprobs.split([len(output.logprobs) for output in outputs])])
