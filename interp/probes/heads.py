"""Per-head scores: attention on the passages and on the answer's mentions, and the External Context Score."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from interp.data.conditions.context import Context
from interp.model.requests import HeadRequest, Request
from interp.probes.schemas import HEADS
from interp.runs.engine.analysis import Job, PassageAnalysis, Prompts, Row, counterpart, one_by_one, require_passages_in

if TYPE_CHECKING:
    from interp.model.loaded import Model


class Heads(PassageAnalysis):
    title = "Reading heads"
    tables = (HEADS,)

    def requests_for(self, prompts: Prompts, context: Context, request: Request) -> list[Request]:
        require_passages_in(request)
        return [counterpart(prompts, context, request, with_mentions=True)]

    def start(self, model: "Model") -> Callable[[Iterable[Job]], Iterator[Row]]:
        from interp.model.head_scorer import HeadScorer

        reader = HeadScorer(model)

        def rows(job: Job) -> Iterator[Row]:
            (request,) = job.requests
            targets = [request.targets[key.target] for key in job.keys]
            for key, scores in zip(job.keys, reader.read(HeadRequest(request.prompt, targets)), strict=True):
                by_token = {
                    "attention": scores.attention,
                    "answer_attention": scores.mention_attention,
                    "ecs": scores.ecs,
                }
                means = {name: values.mean(-1).tolist() for name, values in by_token.items() if values is not None}
                yield Row(key, means)

        return one_by_one(rows)
