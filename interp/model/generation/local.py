"""Generation with the model in this process: batched by length, and in smaller batches where memory runs out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from interp.data.prompts.tokens import Prompt
from interp.model.forward import batching
from interp.model.forward.runner import Runner
from interp.model.generation import Completion, Decoding
from interp.model.generation.batches import TOKENS_IN_A_BATCH, batches
from interp.model.generation.stepwise import StepwiseGenerator
from interp.model.generation.with_transformers import TransformersGenerator
from interp.model.hardware import memory_guard
from interp.model.loaded import Model

_BYTES_ON_A_CPU = 8 * 2**30
_FLOAT32_BYTES = 4  # in which its own loop keeps keys and values, whatever the weights are in


def most_tokens_on_a_cpu(config: Any) -> int:
    """There, running out of memory ends the process, and the same command should give the same batches."""
    return min(TOKENS_IN_A_BATCH, _BYTES_ON_A_CPU // batching.bytes_per_token(config, _FLOAT32_BYTES))


class LocalGenerator:
    """Lives no longer than a run: the user may change the model after it."""

    def __init__(self, model: Model, batch_size: int | None) -> None:
        self._model = model
        self._is_on_a_cpu = batching.is_on_a_cpu(model.network)
        self._batch_size = batch_size or (batching.ON_A_CPU if self._is_on_a_cpu else batching.ON_A_GPU)
        self._batcher = batching.Batcher(model.network, self._batch_size)
        self._expert_bytes = 0 if self._is_on_a_cpu else batching.expert_bytes_per_row(model.network)
        self._stepwise = StepwiseGenerator(model)
        self._with_transformers = TransformersGenerator(model)

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        limits = decoding.max_new_tokens, self._batch_size, self._most_tokens()
        for batch in batches(prompts, *limits, holds_prefix_once=self._is_on_a_cpu):
            for index, done in self._parts([prompts[index] for index in batch], decoding):
                yield dict(zip(batch[index:], done, strict=False))

    def complete(self, batch: Sequence[Prompt], decoding: Decoding) -> list[Completion]:
        """For one of `batches`."""
        return [completion for _, done in self._parts(batch, decoding) for completion in done]

    def _has_own_loop(self, length: int) -> bool:
        """On a GPU, SDPA is fast for a single query too, and a finished row costs next to nothing."""
        return self._is_on_a_cpu and self._model.can_be_probed and Runner(self._model.backend).packs(length)

    def _most_tokens(self) -> int:
        network = self._model.network
        if self._is_on_a_cpu:
            return most_tokens_on_a_cpu(network.config)
        return batching.room_for_a_batch(network) // batching.bytes_per_token(network.config, network.dtype.itemsize)

    def _most_rows(self, length: int) -> int | None:
        if not self._model.backend.allows_shortcuts(length):
            return 1
        if self._is_on_a_cpu and not self._has_own_loop(length):  # then each row has its own copy of the prefix
            return max(1, self._most_tokens() // length)
        return None

    def _parts(self, batch: Sequence[Prompt], decoding: Decoding) -> Iterator[tuple[int, list[Completion]]]:
        """The whole batch where it can be; else its parts, each with the index of its first prompt."""

        def cost(prompt: Prompt) -> batching.Cost:
            most_rows = self._most_rows(len(prompt.ids) + decoding.max_new_tokens)
            return batching.Cost(nbytes=self._expert_bytes, most_together=most_rows)

        first = 0
        with memory_guard(f"generating from a prompt of {len(batch[0].ids):,} tokens"):
            for part in self._batcher.batches(batch, partial(self._timed, decoding), cost):
                yield first, [completion for _, completion in part]
                first += len(part)

    def _timed(self, decoding: Decoding, prompts: list[Prompt]) -> list[Completion]:
        """The first prompt is the longest."""
        generator = (
            self._stepwise
            if self._has_own_loop(len(prompts[0].ids) + decoding.max_new_tokens)
            else self._with_transformers
        )
        began = time.perf_counter()
        completions = generator.complete(prompts, decoding)
        seconds = (time.perf_counter() - began) / len(completions)
        return [replace(completion, seconds=seconds) for completion in completions]
