"""Generation with transformers' `generate`: batched by length, with shared demonstrations computed once."""

import copy
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from transformers import GenerationConfig

from interp.generation import Completion, Decoding
from interp.model.hardware import is_out_of_memory, memory_guard
from interp.model.loaded import Model, require_finite
from interp.model.prefix import Prefixes, cache_argument, evaluating
from interp.prompts.tokens import Prompt

_TOKENS_IN_A_BATCH = 40_000  # bounds the key/value cache
_TOKENS_HOLDING_A_STOP = 16


class LocalGenerator:
    def __init__(self, model: Model, batch_size: int) -> None:
        self._model, self._batch_size = model, batch_size
        self._prefixes = Prefixes(model.network)

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        # Padding goes between the shared start and the rest, where a sliding window would count it.
        sharing = not getattr(self._model.network.config, "sliding_window", None)
        starts = [prompt.ids[: prompt.shared * sharing] for prompt in prompts]
        # The longest go first, so that a lack of memory shows at once.
        order = sorted(range(len(prompts)), key=lambda index: (starts[index], -len(prompts[index].ids)))
        for start, group in groupby(order, key=starts.__getitem__):
            waiting = list(group)
            while waiting:
                fitting = _TOKENS_IN_A_BATCH // (len(prompts[waiting[0]].ids) + decoding.max_new_tokens)
                batches = -(-len(waiting) // max(1, min(self._batch_size, fitting)))
                batch = waiting[: -(-len(waiting) // batches)]
                if done := self._try_batch(start, [prompts[index].ids for index in batch], decoding):
                    yield dict(zip(batch, done, strict=True))
                    waiting = waiting[len(batch) :]

    def _try_batch(self, start: Sequence[int], rows: list[tuple[int, ...]], decoding: Decoding) -> list[Completion]:
        """The completions; or none, after making later batches smaller."""
        with memory_guard(f"generating from a prompt of {len(rows[0]):,} tokens"):
            try:
                return self._batch(start, rows, decoding)
            except Exception as error:
                if len(rows) == 1 or not is_out_of_memory(error):
                    raise
        self._batch_size = len(rows) // 2
        return []

    def _batch(self, start: Sequence[int], rows: list[tuple[int, ...]], decoding: Decoding) -> list[Completion]:
        network, width, at = self._model.network, len(rows[0]), len(start)
        # Padded with a token that the row has anyway, so that a repetition penalty sees nothing new.
        ids = [[*start, *row[:1] * (width - len(row)), *row[at:]] for row in rows]
        mask = [[1] * at + [0] * (width - len(row)) + [1] * (len(row) - at) for row in rows]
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
            with evaluating(network):
                cache = copy.deepcopy(self._prefixes.cache_of(start))
                if cache is not None:
                    cache.batch_repeat_interleave(len(rows))
                output = network.generate(
                    torch.tensor(ids, device=network.device),
                    attention_mask=torch.tensor(mask, device=network.device),
                    stopping_criteria=[stops],
                    logits_processor=[stops.check_scores],
                    **cache_argument(network, cache),
                )
        finally:
            network.generation_config = own_config
        return [stops.completion(row, tokens) for row, tokens in enumerate(output[:, width:].tolist())]


class _Stops:
    """Ends each row on its own, and remembers where."""

    def __init__(self, model: Model, decoding: Decoding, width: int, rows: int) -> None:
        self._model, self._decoding, self._width = model, decoding, width
        self._lengths: list[int | None] = [None] * rows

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
        return scores

    def completion(self, row: int, tokens: list[int]) -> Completion:
        text = self._text(tokens[: self._lengths[row]])
        for stop in self._decoding.stop_strings:
            text = text.partition(stop)[0]
        return Completion(text.strip(), "length" if self._lengths[row] is None else "stop")

    def _text(self, tokens: list[int]) -> str:
        return self._model.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
