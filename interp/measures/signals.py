"""A detector's signals, read from supplied responses with their passages and without them."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from interp.conditions.context import Context, Skip
from interp.measures.analysis import TOO_LONG, Analysis, Prompts, Row, RowKey, one_by_one
from interp.metrics.sentences import sentence_spans
from interp.model.requests import HeadRequest, HeadScores
from interp.prompts.tokens import PromptEncoder
from interp.settings import Settings

if TYPE_CHECKING:
    from interp.model.loaded import Model

_TARGET = "response"


@dataclass(frozen=True)
class _Response:
    key: RowKey
    ids: tuple[int, ...]
    sentence_spans: list[list[int]]  # in characters
    sentence_tokens: list[int]


@dataclass(frozen=True)
class _Job:
    """The responses to one question, which share its prompts."""

    responses: list[_Response]
    with_passages: HeadRequest
    closed_book: HeadRequest


class Signals(Analysis):
    title = "Reading responses"
    tables = ("signals",)

    def __init__(self, settings: Settings) -> None:
        self.targets = (_TARGET,)
        self._baseline_tokens = settings.baseline_tokens

    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[_Job | Skip]:
        by_prompt: dict[Any, list[Context]] = {}
        for context in contexts:
            by_prompt.setdefault((context.question, context.passages), []).append(context)
        for alike in by_prompt.values():
            yield from self._job(prompts, alike)

    def _job(self, prompts: Prompts, contexts: Sequence[Context]) -> Iterator[_Job | Skip]:
        encoder = prompts.encoder
        text = prompts.text(contexts[0])
        closed_book_text = prompts.text(replace(contexts[0], passages=()))
        assert text is not None  # a detector's method has one stage
        assert closed_book_text is not None
        prompt = encoder.encode(text)
        closed_book = encoder.encode(closed_book_text)
        responses = []
        for context in contexts:
            ids = encoder.continuation(text.cue, context.response or "")
            needed = max(len(prompt.ids), len(closed_book.ids)) + len(ids)
            if needed <= prompts.context_window:
                key = RowKey.of(self.tables[0], context, prompts.method, _TARGET)
                responses.append(_Response(key, ids, *_sentences(encoder, context.response or "", ids)))
            else:
                detail = f"{needed:,} tokens, where {prompts.context_window:,} fit"
                yield Skip(context.example_id, context.condition, TOO_LONG, prompts.method, _TARGET, detail)
        if targets := [response.ids for response in responses]:
            with_passages = HeadRequest(prompt, targets, self._baseline_tokens, with_pks=True)
            yield _Job(responses, with_passages, HeadRequest(closed_book, targets, 0))

    def start(self, model: "Model") -> Callable[[Iterable[_Job]], Iterator[Row]]:
        from interp.model.heads import HeadReader

        reader = HeadReader(model)

        def rows(job: _Job) -> Iterator[Row]:
            return map(_row, job.responses, reader.read(job.with_passages), reader.read(job.closed_book))

        return one_by_one(rows)


def _sentences(encoder: PromptEncoder, text: str, ids: Sequence[int]) -> tuple[list[list[int]], list[int]]:
    """Each sentence's span of characters, and its number of tokens."""
    spans: list[list[int]] = []
    counts: list[int] = []
    whole = sentence_spans(text)
    token_counts = encoder.count_by_piece(ids, [text[start:end] for start, end in whole])
    for (start, end), count in zip(whole, token_counts, strict=True):
        if count:
            spans.append([start if spans else 0, end])
            counts.append(count)
        elif spans:  # all its characters lie in the last token of the one before
            spans[-1][1] = end
    return spans, counts


def _row(response: _Response, scores: HeadScores, closed_book: HeadScores) -> Row:
    by_sentence = np.split(scores.attention, np.cumsum(response.sentence_tokens)[:-1], -1)
    columns = {
        "sentence_spans": response.sentence_spans,
        "sentence_tokens": response.sentence_tokens,
        "logprobs": scores.logprobs.tolist(),
        "logprobs_closed_book": closed_book.logprobs.tolist(),
        "attention": [tokens.mean(-1).tolist() for tokens in by_sentence],
        "pks": None if scores.pks is None else scores.pks.mean(-1).tolist(),
        "ecs": None if scores.ecs is None else scores.ecs.mean(-1).tolist(),
    }
    return Row(response.key, columns)
