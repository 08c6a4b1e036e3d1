"""What a decoder sees at each token, and applying its choice."""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformers import TopPLogitsWarper

from interp.core.errors import InterpError
from interp.core.extensions import blaming
from interp.core.files import digest
from interp.data.prompts.tokens import Prompt
from interp.model.generation import Decoding
from interp.model.loaded import Model, require_finite

Scores = Float[Tensor, "row vocabulary"]


class DecodingStep:
    """What a decoder's function is given for each token. Every row is one response of a batch.

    Attributes:
        logits: The model's scores for the next token, as `[row, vocabulary]`, after any repetition penalty.
        generated_ids: The tokens that have been written so far, as `[row, step]`.
        prompt_ids: The token ids of each row's prompt.
        tokenizer: The model's tokenizer.
    """

    def __init__(self, batch: "BatchDecoder", logits: Scores, generated_ids: Int[Tensor, "row step"]) -> None:
        self.logits = logits
        self.generated_ids = generated_ids
        self.prompt_ids = batch.prompt_ids
        self.tokenizer = batch.tokenizer
        self._batch = batch

    @cached_property
    def logprobs(self) -> Scores:
        """log_softmax(logits), in nats."""
        return self.logits.log_softmax(-1)

    @cached_property
    def closed_book_logprobs(self) -> Scores:
        """The log-probabilities after the same tokens, had the prompt held no passages.

        They take a second pass with a cache of its own, which is made only if they are read.
        """
        return self._batch.closed_book_logits(self.generated_ids).log_softmax(-1)

    @cached_property
    def gumbel_noise(self) -> Scores:
        """Noise for sampling: the highest of `logprobs / T + gumbel_noise` is a draw at temperature T.

        It is seeded by the run's seed, the row's prompt and the step, so no response depends on its batch.
        """
        rows = []
        for seed in self._batch.seeds:
            generator = torch.Generator().manual_seed(int(digest([seed, self.generated_ids.shape[1]])[:15], 16))
            rows.append(-torch.empty(self.logits.shape[1], dtype=torch.float64).exponential_(generator=generator).log())
        return torch.stack(rows).to(self.logits.dtype).to(self.logits.device)


class BatchDecoder:
    """Lets the decoder score one batch, step by step. It is a logits processor of transformers' `generate` too."""

    def __init__(
        self,
        model: Model,
        decoding: Decoding,
        prompts: Sequence[Prompt],
        width: int,
        closed_book_logits: Callable[[Int[Tensor, "row step"]], Scores],
    ) -> None:
        """`width` is the length of the padded prompts, and `closed_book_logits` takes the tokens written so far."""
        self.prompt_ids = [list(prompt.ids) for prompt in prompts]
        self.tokenizer = model.tokenizer
        self._model = model
        self._decoding = decoding
        self._prompts = prompts
        self._width = width
        self._closed_book_logits = closed_book_logits

    @cached_property
    def seeds(self) -> list[str]:
        return [self._decoding.seed_of(prompt) for prompt in self._prompts]

    def __call__(self, input_ids: Tensor, scores: Scores) -> Scores:
        decoder = self._decoding.decoder
        step = DecodingStep(self, scores, input_ids[:, self._width :].clone())
        with blaming(f"The decoder {decoder.name}"):
            chosen = decoder.function(step)
        if not (isinstance(chosen, Tensor) and chosen.shape == scores.shape):
            found = f"shape {list(chosen.shape)}" if isinstance(chosen, Tensor) else f"a {type(chosen).__name__}"
            raise InterpError(
                f"The decoder {decoder.name} returned {found}. Return a tensor with a score for each row and token: "
                f"here, {list(scores.shape)}."
            )
        chosen = chosen.to(scores)
        if not (chosen.amax(-1) > -torch.inf).all():  # argmax would quietly pick a NaN, or the first token
            raise InterpError(f"The decoder {decoder.name} gave a NaN, or ruled out every token. Correct its scores.")
        if not self._decoding.temperature:
            return chosen
        logprobs = ((chosen - chosen.amax(-1, keepdim=True)) / self._decoding.temperature).log_softmax(-1)
        if self._decoding.top_p < 1:
            logprobs = TopPLogitsWarper(self._decoding.top_p)(input_ids, logprobs)
        return logprobs + step.gumbel_noise

    def closed_book_logits(self, generated_ids: Int[Tensor, "row step"]) -> Scores:
        logits = self._closed_book_logits(generated_ids)
        require_finite(self._model, logits.amax(-1))
        return logits
