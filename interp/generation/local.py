"""Generation with transformers' `generate`: batched by length, with shared demonstrations computed once."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from inspect import signature
from typing import Any

import torch
from transformers import GenerationConfig

from interp.generation import Completion, Decoding
from interp.generation.batches import TOKENS_IN_A_BATCH, batches, shared_start
from interp.generation.step import BatchDecoder
from interp.metrics import thinking
from interp.model import batching
from interp.model.cpu import faster_products
from interp.model.hardware import memory_guard
from interp.model.loaded import Model, require_finite
from interp.model.network import cache_argument, evaluating
from interp.model.prefix import cache_after
from interp.prompts.tokens import Prompt

_TOKENS_HOLDING_A_STOP = 16


class LocalGenerator:
    """Lives no longer than a run: the user may change the model after it."""

    def __init__(self, model: Model, batch_size: int | None) -> None:
        self._model = model
        self._is_on_a_cpu = batching.is_on_a_cpu(model.network)
        self._batch_size = batch_size or (batching.ON_A_CPU if self._is_on_a_cpu else batching.ON_A_GPU)
        self._limit = batching.BatchLimit(self._batch_size)
        self._start: tuple[int, ...] = ()
        self._start_cache: Any = None

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        for batch in batches(prompts, decoding.max_new_tokens, self._batch_size, self._most_tokens()):
            for index, done in self._parts([prompts[index] for index in batch], decoding):
                yield dict(zip(batch[index:], done, strict=False))

    def complete(self, batch: Sequence[Prompt], decoding: Decoding) -> list[Completion]:
        """For one of `batches`."""
        return [completion for _, done in self._parts(batch, decoding) for completion in done]

    def _most_tokens(self) -> int:
        """On a CPU, running out of memory ends the process, and the same command should give the same batches."""
        if self._is_on_a_cpu:
            return TOKENS_IN_A_BATCH
        network = self._model.network
        return batching.room_for_a_batch(network) // batching.bytes_per_token(network.config, network.dtype.itemsize)

    def _parts(self, batch: Sequence[Prompt], decoding: Decoding) -> Iterator[tuple[int, list[Completion]]]:
        """The whole batch where it can be; else its parts, each with the index of its first prompt."""
        model = self._model
        first = 0
        # Padding goes between the shared start and the rest, where a window or a position bias would count it.
        window = getattr(model.config.get_text_config(), "sliding_window", None)
        gaps_count = window or not model.can_be_probed or model.family.counts_padding
        while first < len(batch):
            shortcuts = model.allows_shortcuts(len(batch[first].ids) + decoding.max_new_tokens)
            start = shared_start(batch[first]) if shortcuts and not gaps_count else ()
            rows = batch[first : first + (self._limit.size if shortcuts else 1)]
            if done := self._try_batch(start, rows, decoding):
                yield first, done
                first += len(done)

    def _try_batch(self, start: tuple[int, ...], rows: Sequence[Prompt], decoding: Decoding) -> list[Completion]:
        """The completions; or none, after making later batches smaller."""
        with memory_guard(f"generating from a prompt of {len(rows[0].ids):,} tokens"):
            return self._limit.attempt(len(rows), lambda: self._batch(start, rows, decoding))

    def _cache(self, start: tuple[int, ...], rows: int) -> Any:
        if not start:
            return None
        if start != self._start:
            self._start_cache = cache_after(self._model.network, start)
            self._start = start  # only now, since memory may have run out
        cache = copy.deepcopy(self._start_cache)
        cache.batch_repeat_interleave(rows)
        return cache

    def _batch(self, start: tuple[int, ...], prompts: Sequence[Prompt], decoding: Decoding) -> list[Completion]:
        rows = [prompt.ids for prompt in prompts]
        network = self._model.network
        width = len(rows[0])
        at = len(start)
        # Padded with a token that the row has anyway, so that a repetition penalty sees nothing new.
        ids = [[*start, *row[:1] * (width - len(row)), *row[at:]] for row in rows]
        mask = [[1] * at + [0] * (width - len(prompt.ids)) + prompt.key_mask()[at:] for prompt in prompts]
        inputs = {"attention_mask": mask}
        if any(prompt.blocked for prompt in prompts) and "position_ids" in signature(network.forward).parameters:
            # Left to itself, `generate` would take a blocked passage for padding, and close the gap.
            inputs["position_ids"] = [[*range(at), *[0] * (width - len(row)), *range(at, len(row))] for row in rows]
        config = GenerationConfig(
            do_sample=False,
            max_new_tokens=decoding.max_new_tokens,
            repetition_penalty=decoding.repetition_penalty,
            eos_token_id=list(decoding.end_ids) or None,
            pad_token_id=next(iter(decoding.end_ids), 0),
        )
        stops = _Stops(self._model, decoding, width, len(rows))
        own_config = network.generation_config
        try:
            network.generation_config = config  # or the checkpoint's own settings would fill every gap in ours
            with evaluating(network), faster_products(network), self._model.backend.generating():
                output = network.generate(
                    torch.tensor(ids, device=network.device),
                    **{name: torch.tensor(values, device=network.device) for name, values in inputs.items()},
                    stopping_criteria=[stops],
                    logits_processor=[stops.check_scores, BatchDecoder(self._model, decoding, prompts, width)],
                    **cache_argument(network, self._cache(start, len(rows))),
                )
        finally:
            network.generation_config = own_config
        return [stops.completion(row, tokens) for row, tokens in enumerate(output[:, width:].tolist())]


class _Stops:
    """Ends each row on its own, and remembers where."""

    def __init__(self, model: Model, decoding: Decoding, width: int, rows: int) -> None:
        self._model = model
        self._decoding = decoding
        self._width = width
        self._lengths: list[int | None] = [None] * rows
        self._watched: list[list[list[float]]] = []  # [step][row][token]

    def __call__(self, ids: torch.Tensor, _scores: Any, **_: Any) -> torch.Tensor:
        new = ids[:, self._width :]
        for row, tail in enumerate(new[:, -_TOKENS_HOLDING_A_STOP:].tolist()):
            if self._lengths[row] is not None:
                continue
            if tail[-1] in self._decoding.end_ids:
                self._lengths[row] = new.shape[1] - 1
            elif any(stop in self._text(tail) for stop in self._decoding.stop_strings):
                self._lengths[row] = new.shape[1]
        return torch.tensor([length is not None for length in self._lengths], device=ids.device)

    def check_scores(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        require_finite(self._model, scores.amax(-1))  # argmax would quietly pick a NaN
        if self._decoding.watched:
            self._watched.append(scores[:, list(self._decoding.watched)].tolist())
        return scores

    def completion(self, row: int, tokens: list[int]) -> Completion:
        text = self._text(tokens[: self._lengths[row]])
        for stop in self._decoding.stop_strings:
            text = text.partition(stop)[0]
        length = self._lengths[row]
        steps = self._watched[: None if length is None else length + 1]
        logits = tuple(tuple(step[row]) for step in steps)
        return Completion(text.strip(), "length" if length is None else "stop", tuple(tokens[: len(steps)]), logits)

    def _text(self, tokens: list[int]) -> str:
        written = [token for token in tokens if token not in self._unwritten]
        return self._model.tokenizer.decode(written, clean_up_tokenization_spaces=False)

    @cached_property
    def _unwritten(self) -> set[int]:
        """The special tokens, but for the tags of a `<think>` block, which some tokenizers count among them."""
        tokenizer = self._model.tokenizer
        added = tokenizer.added_tokens_decoder.items()
        tags = (thinking.OPENING, thinking.CLOSING)
        return {id_ for id_, token in added if token.special and token.content not in tags}
