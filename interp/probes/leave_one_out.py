"""Leaving each passage out: the target's log-probability without it, beside the attention that it gets."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from interp.core.errors import InterpError
from interp.data.conditions.context import Context
from interp.model.requests import Request, Scores
from interp.probes.schemas import ATTRIBUTIONS
from interp.runs.engine.analysis import Job, PassageAnalysis, Prompts, Row, counterpart, require_passages_in
from interp.runs.engine.plan import Plan
from interp.runs.results.arrays import over_layers

if TYPE_CHECKING:
    from interp.model.loaded import Model


class LeaveOneOut(PassageAnalysis):
    title = "Leaving passages out"
    tables = (ATTRIBUTIONS,)

    def require_suitable(self, plan: Plan) -> None:
        if plan.settings.block_passage:
            raise InterpError("Leaving a passage out renumbers the others. Leave out --block-passage.")
        super().require_suitable(plan)

    def requests_for(self, prompts: Prompts, context: Context, request: Request) -> list[Request]:
        """Only the last prompt loses the passage: what earlier stages wrote stays."""
        require_passages_in(request)
        requests = [request]
        for index in range(len(context.passages)):
            shorter = replace(context, passages=context.passages[:index] + context.passages[index + 1 :])
            requests.append(replace(counterpart(prompts, shorter, request), builds_on=(0,)))
        return requests

    def start(self, model: "Model") -> Callable[[Iterable[Job]], Iterator[Row]]:
        from interp.model.prober import Prober

        prober = Prober(model, batch_size=self.batch_size)

        def rows(jobs: Iterable[Job]) -> Iterator[Row]:
            scores: dict[int, dict[str, Scores]] = {}
            for job, index, probed in prober.each((job, job.requests) for job in jobs):
                scores[index] = probed.scores
                if len(scores) == len(job.requests):
                    yield from (Row(key, _columns(job, key.target, scores)) for key in job.keys)
                    scores = {}

        return rows


def _columns(job: Job, target: str, scores: dict[int, dict[str, Scores]]) -> dict[str, Any]:
    """`scores` holds each request's targets, by the request's index. The first has all the passages."""
    spans = job.requests[0].prompt.passage_spans
    whole = scores[0][target]
    return {
        "logprob": whole.total_logprob,
        "logprob_without": [scores[index][target].total_logprob for index in range(1, len(job.requests))],
        "attention": over_layers(whole.span_attention[:, : len(spans)]).tolist(),
        "passage_tokens": [end - start for start, end in spans],
    }
