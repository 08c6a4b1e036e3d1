"""One response's log-probabilities after many prompts that begin alike."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from jaxtyping import Float
from torch import Tensor

from interp.data.prompts.tokens import Prompt
from interp.model.forward.batching import Batcher, Cost
from interp.model.forward.items import Item
from interp.model.forward.key_values import NO_PREFIX, KeyValues
from interp.model.forward.runner import Runner
from interp.model.hardware import memory_guard
from interp.model.loaded import Model, require_finite


class AblationScorer:
    def __init__(self, model: Model, batch_size: int | None = None) -> None:
        self._model = model
        self._runner = Runner(model.backend)
        self._batcher = Batcher(model.network, batch_size)

    def logprobs(self, prompts: Sequence[Prompt], target: Sequence[int]) -> Float[np.ndarray, "prompt token"]:
        """Equal prompts are read once. Sorted by their ids, each of the others begins most like the one before."""
        by_ids = {prompt.ids: prompt for prompt in prompts}
        ordered = [by_ids[ids] for ids in sorted(by_ids)]
        with memory_guard(f"reading a prompt of {max(map(len, by_ids)):,} tokens"):
            found = self._batcher.map(_chained(ordered, target), self._read, _cost)
        require_finite(self._model, *found)
        values = {prompt.ids: logprobs.numpy() for prompt, logprobs in zip(ordered, found, strict=True)}
        return np.array([values[prompt.ids] for prompt in prompts], dtype=np.float64)

    def _read(self, items: list[Item]) -> list[Tensor]:
        return [output.logprobs.cpu() for output in self._runner.forward(items)]


def _chained(prompts: Sequence[Prompt], target: Sequence[int]) -> Iterator[Item]:
    """Each keeps what the next one has in common with it. A last token is read, so it is always computed."""
    in_common = [min(before.in_common(after), len(after.ids) - 1) for before, after in pairwise(prompts)]
    prefix = NO_PREFIX
    for prompt, passed_on in zip(prompts, [*in_common, 0], strict=True):
        item = Item(prompt, target, prefix=prefix, keep=KeyValues(passed_on))
        prefix = item.keep
        yield item


def _cost(item: Item) -> Cost:
    """What it passes on takes memory, as what it feeds does."""
    return Cost(max(item.length - item.prefix.length, item.keep.length))
