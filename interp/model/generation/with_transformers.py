"""Generation with transformers' own `generate`, which suits any causal model on any device."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from inspect import signature
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformers import GenerationConfig, RepetitionPenaltyLogitsProcessor

from interp.data.prompts.tokens import Prompt
from interp.model.forward.fed_tokens import PADDING, Fed, feeding
from interp.model.forward.hooks import hooked
from interp.model.forward.items import Inputs
from interp.model.forward.key_values import NO_PREFIX, KeyValues
from interp.model.forward.prefix_cache import PrefixCache
from interp.model.forward.runner import Runner
from interp.model.forward.steered_heads import UNSTEERED, last_positions, steering_hooks
from interp.model.generation import Completion, Decoding
from interp.model.generation.batches import left_padded, shared_prefix
from interp.model.generation.step import BatchDecoder
from interp.model.generation.stops import Stops
from interp.model.loaded import Model
from interp.model.network import cache_argument


class TransformersGenerator:
    """Lives no longer than a run: the user may change the model after it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._runner = Runner(model.backend, through_library=False)
        self._prefixes = PrefixCache(self._runner)

    def complete(self, prompts: Sequence[Prompt], decoding: Decoding) -> list[Completion]:
        model = self._model
        network = model.network
        width = max(len(prompt.ids) for prompt in prompts)
        prefix = self._prefixes.filled(self._shared_ids(prompts[0], width + decoding.max_new_tokens))
        config = GenerationConfig(
            do_sample=False,
            max_new_tokens=decoding.max_new_tokens,
            repetition_penalty=decoding.repetition_penalty,
            eos_token_id=list(decoding.end_ids) or None,
            pad_token_id=next(iter(decoding.end_ids), 0),
        )
        stops = Stops(model, decoding, width, len(prompts))
        closed_book = _ClosedBook(model, self._runner, prompts, decoding)
        decoder = BatchDecoder(model, decoding, prompts, width, closed_book.logits_after)
        ids, inputs = self._inputs(prompts, prefix.length, width)
        own_config = network.generation_config
        try:
            network.generation_config = config  # or the checkpoint's own settings would fill every gap in ours
            with (
                self._runner.prepared(),
                self._steering(prompts, stops, closed_book),
                feeding(lambda fed: _last_columns(prompts, prefix.length, width + stops.steps, fed)),
            ):
                cache = _cache_for_each_row(prefix, len(prompts))
                output = network.generate(
                    ids,
                    **inputs,
                    stopping_criteria=[stops],
                    logits_processor=[stops.check_scores, decoder],
                    **cache_argument(network, cache),
                )
        finally:
            network.generation_config = own_config
        return [stops.completion(row, tokens) for row, tokens in enumerate(output[:, width:].tolist())]

    def _shared_ids(self, prompt: Prompt, length: int) -> tuple[int, ...]:
        model = self._model
        # Padding goes between the shared prefix and the rest, where a window or a position bias would count it.
        window = getattr(model.config.get_text_config(), "sliding_window", None)
        if not model.backend.allows_shortcuts(length) or window or model.family.counts_padding:
            return ()
        return shared_prefix(prompt)

    def _inputs(self, prompts: Sequence[Prompt], at: int, width: int) -> tuple[Tensor, dict[str, Tensor]]:
        """The ids, with their padding `at` the end of the shared prefix, and the other keywords of `generate`."""
        network = self._model.network
        rows = [prompt.ids for prompt in prompts]
        inputs = {
            "attention_mask": [[1] * at + [0] * (width - len(one.ids)) + one.key_mask()[at:] for one in prompts],
        }
        if any(prompt.blocked for prompt in prompts) and "position_ids" in signature(network.forward).parameters:
            # Left to itself, `generate` would take a blocked passage for padding, and close the gap.
            inputs["position_ids"] = [[*range(at), *[0] * (width - len(row)), *range(at, len(row))] for row in rows]
        tensors = {name: torch.tensor(values, device=network.device) for name, values in inputs.items()}
        return torch.tensor(left_padded(rows, at), device=network.device), tensors

    def _steering(
        self, prompts: Sequence[Prompt], stops: Stops, closed_book: "_ClosedBook"
    ) -> AbstractContextManager[None]:
        sets = [prompt.head_factors for prompt in prompts]
        if not any(sets):
            return nullcontext()
        own_set = torch.arange(1, len(sets) + 1)[:, None]

        def choice(fed: int) -> Tensor:
            if closed_book.is_being_read:
                return torch.tensor([[UNSTEERED]])
            return own_set * last_positions(fed, stops.steps + 1)

        network = self._model.network
        return hooked(network, self._model.family, steering_hooks(network, sets, choice))


def _last_columns(prompts: Sequence[Prompt], padded_at: int, length: int, count: int) -> list[Fed]:
    """The last `count` columns of padded prompts that have grown to this `length`."""
    width = max(len(prompt.ids) for prompt in prompts)

    def position(column: int, padding: int) -> int:
        if column < padded_at:
            return column
        return PADDING if column < padded_at + padding else column - padding

    columns = range(length - count, length)
    return [
        Fed(prompt.placed, row, 0, [position(column, width - len(prompt.ids)) for column in columns])
        for row, prompt in enumerate(prompts)
        if prompt.placed
    ]


def _cache_for_each_row(prefix: KeyValues, rows: int) -> Any:
    if not prefix.length:
        return None
    cache = prefix.as_cache()
    cache.batch_repeat_interleave(rows)
    return cache


class _ClosedBook:
    """The prompts of a batch without their passages, with a cache of their own."""

    def __init__(self, model: Model, runner: Runner, prompts: Sequence[Prompt], decoding: Decoding) -> None:
        self.is_being_read = False
        self._runner = runner
        self._model = model
        self._prompts = [prompt.closed_book for prompt in prompts if prompt.closed_book]
        self._rows = [prompt.ids for prompt in self._prompts]
        self._penalty = decoding.repetition_penalty
        self._cache: Any = None

    def logits_after(self, written: Int[Tensor, "row step"]) -> Float[Tensor, "row vocabulary"]:
        """Feeds the prompts whatever they have not seen yet."""
        network = self._model.network
        prompt_ids, prompt_mask = self._padded
        ids = torch.cat([prompt_ids, written], 1)
        mask = torch.cat([prompt_mask, torch.ones_like(written)], 1)
        if not self._model.backend.allows_shortcuts(ids.shape[1]):
            self._cache = None
        elif self._cache is None:
            self._cache = NO_PREFIX.as_cache()
        seen = 0 if self._cache is None else self._cache.get_seq_length()
        inputs: dict[str, Any] = {"attention_mask": mask, "use_cache": self._cache is not None}
        parameters = signature(network.forward).parameters
        if "position_ids" in parameters:
            inputs["position_ids"] = (mask.cumsum(1) - 1).clamp_min(0)[:, seen:]
        if "logits_to_keep" in parameters:
            inputs["logits_to_keep"] = 1
        fed = _last_columns(self._prompts, 0, ids.shape[1], ids.shape[1] - seen)
        self.is_being_read = True
        try:
            logits = self._runner.call(Inputs(ids[:, seen:], inputs | cache_argument(network, self._cache), fed=fed))
        finally:
            self.is_being_read = False
        logits = logits[:, -1].float().to(written.device)
        return RepetitionPenaltyLogitsProcessor(self._penalty)(ids, logits) if self._penalty != 1 else logits

    @cached_property
    def _padded(self) -> tuple[Tensor, Tensor]:
        """Their ids and their mask."""
        width = max(map(len, self._rows))
        mask = [[0] * (width - len(row)) + [1] * len(row) for row in self._rows]
        device = self._model.network.device
        return torch.tensor(left_padded(self._rows), device=device), torch.tensor(mask, device=device)
