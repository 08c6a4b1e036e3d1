"""Capture with torch's own hooks, for the models that the fast pass does not suit."""

from collections.abc import Sequence

import torch
from torch import Tensor

from interp.model.attention import READABLE, Reading
from interp.model.backends import TRANSFORMERS, Backend
from interp.model.borrowing import attending_with, cache_argument, evaluating, hooks_on
from interp.model.cpu import faster_products
from interp.model.prefix import cache_after
from interp.model.recording import Capture, Recorder, recording
from interp.text import Span


class TorchHooks(Backend):
    name = TRANSFORMERS

    def changes(self) -> list[str]:
        return hooks_on(self.network, forwards=True)

    def run(self, ids: Tensor, recorder: Recorder) -> Tensor:
        implementation, options = "eager", {}
        if self.family.has_attention_interface:
            positions = torch.arange(ids.shape[1], device=ids.device)
            reading = Reading(positions, torch.zeros_like(positions), recorder.count, recorder.keep_attention)
            implementation, options = READABLE, {"reading": reading}
        network = self.network
        with attending_with(network, implementation), recording(network, recorder), faster_products(network):
            return network(ids, use_cache=False, logits_to_keep=recorder.count, return_dict=True, **options).logits

    def capture_in_steps(
        self, prompt: Sequence[int], targets: Sequence[Sequence[int]], spans: Sequence[Span]
    ) -> list[Capture]:
        """For a family that has only eager attention: through its cache, so that no whole matrix is built."""
        network, captures = self.network, []
        with evaluating(network), attending_with(network, "eager"), faster_products(network):
            cache = cache_after(network, prompt[:-1])
            for target in targets:
                recorder = Recorder(len(target), spans)
                ids = torch.tensor([[prompt[-1], *target[:-1]]], device=network.device)
                with recording(network, recorder):
                    logits = network(ids, use_cache=True, return_dict=True, **cache_argument(network, cache)).logits
                cache.crop(-len(target))
                captures.append(recorder.capture(logits, target))
        return captures
