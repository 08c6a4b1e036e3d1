"""Passes over wanted replies, with gradients for a factor on each head at the steered positions."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor

from interp.data.prompts.tokens import Prompt
from interp.model.forward import batching
from interp.model.forward.hooks import Hook
from interp.model.forward.items import Item
from interp.model.forward.key_values import KeyValues
from interp.model.forward.prefix_cache import PrefixCache
from interp.model.forward.runner import Runner
from interp.model.forward.steered_heads import scaled_heads
from interp.model.gradients import require_gradients
from interp.model.hardware import memory_guard
from interp.model.loaded import Model, require_finite
from interp.steering.target_reply import TargetReply

Score = Callable[[TargetReply, Float[Tensor, "pos vocab"]], Tensor]  # from the logits that predict a reply to a number
Factors = Float[Tensor, "reply layer head"]


class FactorGradients:
    """A steering leaves a prompt's keys and values alone, so they are kept for later passes while there is room."""

    def __init__(self, model: Model) -> None:
        require_gradients(model)
        self._model = model
        self._runner = Runner(model.backend, through_library=False)
        self._batcher = batching.Batcher(model.network)
        self._shared = PrefixCache(self._runner)
        self._prompts = PrefixCache(self._runner, room=batching.room_for_a_batch(model.network))

    def gradients(
        self, replies: Sequence[TargetReply], factors: Factors, layers: Collection[int], score: Score
    ) -> Factors:
        """Of each reply's score with respect to its own factors, in these layers. Call it with gradients enabled."""
        longest = max(len(reply.prompt.ids) + len(reply.ids) for reply in replies)
        cost = batching.Cost(most_together=None if self._runner.packs(longest) else 1)
        units = zip(replies, factors, strict=True)
        with memory_guard(f"taking gradients after a prompt of {longest:,} tokens"):
            gradients = torch.stack(self._batcher.map(units, partial(self._gradients, layers, score), lambda _: cost))
        require_finite(self._model, gradients)
        return gradients

    def _gradients(
        self, layers: Collection[int], score: Score, batch: list[tuple[TargetReply, Tensor]]
    ) -> list[Float[Tensor, "layer head"]]:
        items = []
        own_factors = []
        for reply, factors in batch:
            own_factors.append(factors.clone().requires_grad_())
            # The rows that predict a reply are just those that a steering acts on.
            steering = Hook("z", partial(_scaled, own_factors[-1]), layers)
            items.append(Item(reply.prompt, reply.ids, [steering], self._prefix(reply.prompt)))
        scores = []
        for (reply, _), output in zip(batch, self._runner.forward(items, grad=True), strict=True):
            assert output.logits is not None
            scores.append(score(reply, output.logits.float()))
        return list(torch.autograd.grad(torch.stack(scores).sum(), own_factors))

    def _prefix(self, prompt: Prompt) -> KeyValues:
        ids = prompt.ids[:-1]
        if ids in self._prompts:
            return self._prompts.filled(ids)
        return self._prompts.filled(ids, self._shared.shared_by(prompt))


def _scaled(factors: Float[Tensor, "layer head"], layer: int, z: Tensor) -> Tensor:
    return scaled_heads(z, factors[layer])
