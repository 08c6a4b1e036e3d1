"""Generation on a CPU, with a loop of interp's own. It writes what transformers' `generate` does."""

from collections.abc import Sequence
from functools import cached_property

import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformers import RepetitionPenaltyLogitsProcessor

from interp.data.prompts.tokens import Prompt
from interp.model.forward.prefix_cache import PrefixCache
from interp.model.forward.runner import Runner
from interp.model.forward.steps import Steps
from interp.model.generation import Completion, Decoding
from interp.model.generation.batches import left_padded
from interp.model.generation.step import BatchDecoder
from interp.model.generation.stops import Stops
from interp.model.loaded import Model


class StepwiseGenerator:
    """Lives no longer than a run: the user may change the model after it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._runner = Runner(model.backend, through_library=False)
        self._prefixes = PrefixCache(self._runner)
        self._closed_book_prefixes = PrefixCache(self._runner)

    def complete(self, prompts: Sequence[Prompt], decoding: Decoding) -> list[Completion]:
        model = self._model
        ids = torch.tensor(left_padded([prompt.ids for prompt in prompts]))
        width = ids.shape[1]
        stops = Stops(model, decoding, width, len(prompts))
        with_passages = _Stream(self._runner, prompts, self._prefixes, decoding, stops)
        closed_book_prompts = [prompt.closed_book for prompt in prompts if prompt.closed_book]
        closed_book = _Stream(self._runner, closed_book_prompts, self._closed_book_prefixes, decoding, stops)
        decoder = BatchDecoder(model, decoding, prompts, width, closed_book.logits_after)
        padding = next(iter(decoding.end_ids), 0)
        with self._runner.prepared():
            while any(stops.is_running) and stops.steps < decoding.max_new_tokens:
                logits = stops.check_scores(ids, with_passages.logits_after(ids[:, width:]))
                chosen = torch.where(torch.tensor(stops.is_running), decoder(ids, logits).argmax(-1), padding)
                ids = torch.cat([ids, chosen[:, None]], 1)
                stops(ids)
        return [stops.completion(row, tokens) for row, tokens in enumerate(ids[:, width:].tolist())]


class _Stream:
    """One prompt for each row, followed by the tokens that have been written. Nothing is read until it is asked for."""

    def __init__(
        self, runner: Runner, prompts: Sequence[Prompt], prefixes: PrefixCache, decoding: Decoding, stops: Stops
    ) -> None:
        self._runner = runner
        self._prompts = prompts
        self._prefixes = prefixes
        self._decoding = decoding
        self._stops = stops
        self._fed = 0

    def logits_after(self, written: Int[Tensor, "row step"]) -> Float[Tensor, "row vocabulary"]:
        """Feeds the prompts whatever they have not seen yet."""
        tokens = torch.cat([self._prompt_ids[:, -1:], written], 1)
        for column in tokens[:, self._fed :].T:
            logits = self._steps.step(column, self._stops.is_running)
        self._fed = tokens.shape[1]
        if (penalty := self._decoding.repetition_penalty) != 1:
            return RepetitionPenaltyLogitsProcessor(penalty)(torch.cat([self._prompt_ids, written], 1), logits)
        return logits

    @cached_property
    def _prompt_ids(self) -> Int[Tensor, "row pos"]:
        return torch.tensor(left_padded([prompt.ids for prompt in self._prompts]))

    @cached_property
    def _steps(self) -> Steps:
        prefix = self._prefixes.shared_by(*self._prompts)
        return Steps(self._runner, self._prompts, prefix, self._decoding.max_new_tokens)
