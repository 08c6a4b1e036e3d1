"""A detector's signals, read from supplied responses with their passages and without them, and their citations."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from interp.citations.attribution import AttributionTask, Attributor
from interp.citations.compute import Citing
from interp.citations.schemas import CITATIONS
from interp.citations.scores import BY_ATTENTION
from interp.data.conditions.context import Context, Skip
from interp.detection.schemas import SIGNALS
from interp.detection.settings import BaselineOptions
from interp.model.requests import HeadRequest, HeadScores
from interp.runs.engine.analysis import Prompts, Row, RowKey, one_by_one
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model


@dataclass(frozen=True)
class _Job:
    """The responses to one question, which share its prompts."""

    responses: list[AttributionTask]
    missing: frozenset[RowKey]


class Signals(Citing):
    """Citations by attention come from the same pass as the signals, and so cost nothing more."""

    title = "Reading responses"
    tables = (CITATIONS, SIGNALS)

    def __init__(self, settings: RunSettings) -> None:
        super().__init__(settings)
        self._baseline_tokens = settings.group(BaselineOptions).baseline_tokens

    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[_Job | Skip]:
        by_prompt: dict[Any, list[Context]] = {}
        for context in contexts:
            by_prompt.setdefault((context.question, context.passages, context.history), []).append(context)
        for alike in by_prompt.values():
            found = [self.job_for(prompts, context) for context in alike]
            yield from (skip for skip in found if isinstance(skip, Skip))
            if responses := [task for task in found if isinstance(task, AttributionTask)]:
                keys = (task.key._replace(table=table) for task in responses for table in self.tables)
                yield _Job(responses, frozenset(key for key in keys if key in missing))

    def start(self, model: "Model") -> Callable[[Iterable[_Job]], Iterator[Row]]:
        attributor = Attributor(model, self.settings, self.weights)
        return one_by_one(lambda job: (row for row in self._rows(attributor, job) if row.key in job.missing))

    def _rows(self, attributor: Attributor, job: _Job) -> Iterator[Row]:
        first = job.responses[0]
        targets = [task.statements.ids for task in job.responses]
        with_passages = HeadRequest(
            attributor.encoder.encode(first.sources.marked_in(first.prompt)),
            targets,
            self._baseline_tokens,
            with_pks=True,
            statement_tokens=[task.statements.tokens for task in job.responses],
        )
        without = HeadRequest(attributor.encoder.encode(first.closed_book), targets, 0)
        for task, read, closed_book in zip(
            job.responses, attributor.heads.read(with_passages), attributor.heads.read(without), strict=True
        ):
            assert read.source_attention is not None
            if self.cite_by in BY_ATTENTION:
                citations = attributor.by_attention(
                    self.cite_by, read.source_attention, task.by_statement(read.logprobs)
                )
            else:
                citations = attributor.cite(task, self.cite_by)
            yield Row(task.key, citations.rows(task, task.by_statement(closed_book.logprobs)))
            yield Row(task.key._replace(table=SIGNALS), _columns(task, read, closed_book))


def _columns(task: AttributionTask, read: HeadScores, closed_book: HeadScores) -> Mapping[str, Any]:
    by_sentence = np.split(read.attention, np.cumsum(task.statements.tokens)[:-1], -1)
    return {
        "sentence_spans": task.statements.spans,
        "sentence_tokens": task.statements.tokens,
        "logprobs": read.logprobs.tolist(),
        "logprobs_closed_book": closed_book.logprobs.tolist(),
        "attention": [tokens.mean(-1).tolist() for tokens in by_sentence],
        "pks": None if read.pks is None else read.pks.mean(-1).tolist(),
        "ecs": None if read.ecs is None else read.ecs.mean(-1).tolist(),
    }
