"""Leaving each passage out: the target's log-probability without it, beside the attention that it gets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from interp.conditions.context import Context
from interp.errors import InterpError
from interp.measures.analysis import Job, PassageAnalysis, Prompts, Row, counterpart, require_passages_in
from interp.model.requests import Request
from interp.settings import Settings

if TYPE_CHECKING:
    from interp.model.loaded import Model


class LeaveOneOut(PassageAnalysis):
    title = "Leaving passages out"
    tables = ("attributions",)

    def require_suitable(self, settings: Settings, contexts: Sequence[Context]) -> None:
        if settings.block_passage:
            raise InterpError("Leaving a passage out renumbers the others. Leave out --block-passage.")
        super().require_suitable(settings, contexts)

    def requests_for(self, prompts: Prompts, context: Context, request: Request) -> list[Request]:
        """Only the last prompt loses the passage: what earlier stages wrote stays."""
        require_passages_in(request)
        requests = [request]
        for index in range(len(context.passages)):
            shorter = replace(context, passages=context.passages[:index] + context.passages[index + 1 :])
            requests.append(replace(counterpart(prompts, shorter, request), builds_on=(0,)))
        return requests

    def start(self, model: "Model") -> Callable[[Job], Iterator[Row]]:
        from interp.model.probe import Prober

        prober = Prober(model)

        def rows(job: Job) -> Iterator[Row]:
            spans = job.requests[0].prompt.passage_spans
            totals: dict[tuple[int, str], float] = {}
            attention: dict[str, list[float]] = {}
            for index, probed in prober.run(job.requests):
                for target, recorded in probed.recorded.items():
                    totals[index, target] = recorded.total_logprob
                    if index == 0:
                        attention[target] = recorded.span_attention.cpu().numpy()[:, : len(spans)].mean(0).tolist()
            for key in job.keys:
                columns = {
                    "logprob": totals[0, key.target],
                    "logprob_without": [totals[index, key.target] for index in range(1, len(job.requests))],
                    "attention": attention[key.target],
                    "passage_tokens": [end - start for start, end in spans],
                }
                yield Row(key, columns)

        return rows
