"""Activation patching: one run's outputs at the target's positions, put into another run."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from interp.model.attention import NO_START, Start
from interp.model.fast_pass import continue_with, start_of
from interp.model.hardware import memory_guard
from interp.model.loaded import Model, require_finite
from interp.model.network import evaluating
from interp.model.recording import Recorder, first_of, target_logprobs
from interp.model.requests import COMPONENTS, Patched
from interp.prompts.tokens import Prompt

Site = tuple[str, int]  # a component and a layer
Target = Sequence[int]
Visit = Callable[[Site, Any, Float[Tensor, "row d_model"], Sequence[Target], int], None]  # `Any` is the module

_ROWS_IN_A_PASS = 384


class Patcher:
    def __init__(self, model: Model) -> None:
        self._model = model
        family = model.family
        blocks = model.backend.captured_network.get_submodule(family.blocks)
        modules_of = {
            "ffn": family.ffn_outputs,
            "attention": lambda block: [block.get_submodule(family.attention_added)],
            "residual": lambda block: [block],
        }
        self._modules: dict[Site, list[Any]] = {
            (component, layer): modules_of[component](block)
            for component in COMPONENTS
            for layer, block in enumerate(blocks)
        }

    def each_site(self, source: Prompt, edited: Prompt, targets: Sequence[Target]) -> Patched:
        before, after = self.patch(source, edited, targets, [[], *([site] for site in self._modules)])
        return Patched(before, after[0], after[1:].reshape(len(COMPONENTS), -1, len(targets)))

    def patch(
        self, source: Prompt, edited: Prompt, targets: Sequence[Target], variants: Sequence[Collection[Site]]
    ) -> tuple[Float[np.ndarray, " target"], Float[np.ndarray, "variant target"]]:
        """Each target's log-probability after `source`; and after `edited`, with each variant's sites from there."""
        outputs: dict[tuple[Any, int], Tensor] = {}  # by module and target

        def keep(_site: Site, module: Any, states: Tensor, fed: Sequence[Target], first: int) -> None:
            for branch, rows in enumerate(states.split(list(map(len, fed))), first):
                outputs[module, branch] = rows.clone()

        def put(site: Site, module: Any, states: Tensor, fed: Sequence[Target], first: int) -> None:
            for branch, end in enumerate(accumulate(map(len, fed)), first):
                variant, target = divmod(branch, len(targets))
                if site in variants[variant]:
                    states[end - len(targets[target]) : end] = outputs[module, target]

        model = self._model
        network = self._model.network
        longest = max(len(source.ids), len(edited.ids)) + max(map(len, targets))
        with memory_guard(f"patching a prompt of {len(edited.ids):,} tokens"), evaluating(network):
            starts: list[Start | None] = [None, None]
            if model.has_fast_pass(longest):
                first = start_of(network, model.family, source, NO_START)
                starts = [first, start_of(network, model.family, edited, first.cut(source.in_common(edited)))]
            before = self._logprobs(source, starts[0], list(targets), keep)
            after = self._logprobs(edited, starts[1], list(targets) * len(variants), put)
        require_finite(model, before, after)
        return before.numpy(), after.view(len(variants), -1).numpy()

    def _logprobs(self, prompt: Prompt, start: Start | None, branches: list[Target], visit: Visit) -> Tensor:
        """From a `start`, many branches share a pass. Without, each has a whole one."""
        step = max(1, _ROWS_IN_A_PASS // max(map(len, branches))) if start else 1
        totals = []
        for first in range(0, len(branches), step):
            fed = branches[first : first + step]
            wanted = [id_ for branch in fed for id_ in branch]
            rows = slice(None) if start else slice(-len(wanted) - 1, -1)
            with self._visiting(rows, partial(visit, fed=fed, first=first)):  # type: ignore[call-arg]
                if start:
                    logits = continue_with(self._model.network, self._model.family, prompt, start, fed)
                else:
                    logits = self._model.backend.whole_pass(prompt, wanted, Recorder(len(wanted) + 1, ()))
            logprobs = target_logprobs(logits[0, rows], wanted).cpu().double()
            totals += [part.sum() for part in logprobs.split(list(map(len, fed)))]
        return torch.stack(totals)

    @contextmanager
    def _visiting(self, rows: slice, visit: Callable[[Site, Any, Tensor], None]) -> Iterator[None]:
        def hook(site: Site, module: Any, _inputs: Any, output: Any) -> None:
            visit(site, module, first_of(output)[0, rows])

        with ExitStack() as hooks:
            for site, modules in self._modules.items():
                for module in modules:
                    hooks.enter_context(module.register_forward_hook(partial(hook, site)))
            yield
