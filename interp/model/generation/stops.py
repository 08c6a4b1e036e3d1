"""Where each response of a batch ends, and what is noted of its steps."""

from functools import cached_property
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from interp.core.scoring import thinking
from interp.model.generation import Completion, Decoding
from interp.model.loaded import Model, require_finite

_TOKENS_HOLDING_A_STOP = 16


class Stops:
    """Ends each row on its own, and remembers where. It is a stopping criterion of transformers' `generate` too."""

    def __init__(self, model: Model, decoding: Decoding, width: int, rows: int) -> None:
        """`width` is the length of the padded prompts."""
        self.steps = 0
        self._model = model
        self._decoding = decoding
        self._width = width
        self._lengths: list[int | None] = [None] * rows
        self._watched: list[list[list[float]]] = []  # [step][row][token]
        self._top_probabilities: list[list[float]] = []  # [step][row]

    @property
    def is_running(self) -> list[bool]:
        return [length is None for length in self._lengths]

    def __call__(self, ids: Int[Tensor, "row pos"], _scores: Any = None, **_: Any) -> Tensor:
        new = ids[:, self._width :]
        self.steps = new.shape[1]
        for row, tail in enumerate(new[:, -_TOKENS_HOLDING_A_STOP:].tolist()):
            if self._lengths[row] is not None:
                continue
            if tail[-1] in self._decoding.end_ids:
                self._lengths[row] = new.shape[1] - 1
            elif any(stop in self._text(tail) for stop in self._decoding.stop_strings):
                self._lengths[row] = new.shape[1]
        return ~torch.tensor(self.is_running, device=ids.device)

    def check_scores(self, input_ids: Tensor, scores: Float[Tensor, "row vocabulary"]) -> Tensor:
        require_finite(self._model, scores.amax(-1))  # argmax would quietly pick a NaN
        if self._decoding.watched:
            self._watched.append(scores[:, list(self._decoding.watched)].tolist())
        if self._decoding.with_probabilities:
            self._top_probabilities.append((scores.amax(-1) - scores.logsumexp(-1)).exp().tolist())
        return scores

    def completion(self, row: int, tokens: list[int]) -> Completion:
        length = self._lengths[row]
        text = self._text(tokens[:length])
        for stop in self._decoding.stop_strings:
            text = text.partition(stop)[0]
        steps = self._watched[: None if length is None else length + 1]
        return Completion(
            text=text.strip(),
            finish_reason="length" if length is None else "stop",
            ids=tuple(tokens[: len(steps)]),
            watched_logits=tuple(tuple(step[row]) for step in steps),
            probabilities=tuple(step[row] for step in self._top_probabilities[:length]),
            new_tokens=len(tokens[:length]),
        )

    def _text(self, tokens: list[int]) -> str:
        written = [token for token in tokens if token not in self._unwritten]
        return self._model.tokenizer.decode(written, clean_up_tokenization_spaces=False)

    @cached_property
    def _unwritten(self) -> set[int]:
        """The special tokens, but for the tags of a thinking block, which some tokenizers count among them."""
        added = self._model.tokenizer.added_tokens_decoder.items()
        return {id_ for id_, token in added if token.special and not thinking.is_thinking_token(token.content)}
