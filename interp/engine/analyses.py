"""The analyses beyond a probe: per-head scores, patching and leaving passages out. Each fills a table of its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from interp import progress
from interp.conditions.context import Context, Skip
from interp.engine.plan import Plan
from interp.engine.responses import Responses
from interp.engine.targets import Requests
from interp.engine.workspace import KEY, TOO_LONG, Workspace
from interp.errors import InterpError
from interp.model.requests import COMPONENTS, HeadRequest, HeadScores, Patched, Request, Scores

Rows = Iterator[dict[str, Any]]


class _CannotRun(Exception):
    """Raised with the reason."""


@dataclass(frozen=True)
class _Analysis:
    label: str
    work: str  # the worker's method
    applies: Callable[[Context], bool]
    job: Callable[[Requests, Context, Request], Any]
    rows: Callable[[Request, Any], Rows]


def run_analysis(workspace: Workspace, table: str) -> None:
    analysis = _ANALYSES[table]
    responses = Responses(workspace)
    missing = workspace.missing(table, filter(analysis.applies, workspace.plan.contexts))
    if not missing:
        return
    workers = workspace.workers
    of_stages = [Requests(workspace, responses, stage) for stage in workspace.plan.probed_stages]
    work = [(requests, context) for requests in of_stages for context in requests.prepare(missing)]
    with progress.task(analysis.label, len(missing)) as advance:

        def skip(skips: list[Skip]) -> None:
            workspace.writer.add("skipped", [replace(one, analysis=table).row() for one in skips])
            advance(len(skips))

        def jobs() -> Iterator[tuple[tuple[tuple[str, ...], Request], Any]]:
            for requests, context in work:
                key = context.example_id, context.condition, requests.stage.method
                for found in requests.of(context):
                    if isinstance(found, Skip):
                        skip([found] * ((*key, found.target) in missing))
                    elif wanted := tuple(target for target in found.wanted if (*key, target) in missing):
                        request = replace(found, wanted=wanted)
                        try:
                            yield (key, request), analysis.job(requests, context, request)
                        except _CannotRun as reason:
                            skip([Skip(*key[:2], str(reason), key[2], target) for target in wanted])

        for (key, request), result in workers.each(analysis.work, jobs()):
            rows = analysis.rows(request, result)
            workspace.writer.add(table, [dict(zip(KEY[:3], key, strict=True)) | row for row in rows])
            advance(len(request.wanted))


def require_suitable(plan: Plan, table: str) -> None:
    settings = plan.settings
    if table == "patches" and {"substitute", "response"} & set(settings.target):
        raise InterpError("Patching measures the margin of the gold answer. Give --target gold or after-rationale.")
    if table == "attributions" and settings.block_passage:
        raise InterpError("Leaving a passage out renumbers the others. Leave out --block-passage.")
    if not any(map(_ANALYSES[table].applies, plan.contexts)):
        needed = "with a baseline, such as counter-all" if table == "patches" else "with passages, such as clean"
        raise InterpError(f"{_ANALYSES[table].label} needs a --condition {needed}.")


def _counterpart(requests: Requests, context: Context, request: Request) -> Request:
    """The request for the same targets in another context."""
    for found in requests.of(context):
        if isinstance(found, Request) and found.targets == request.targets:
            return found
    raise _CannotRun(TOO_LONG)


def _head_job(requests: Requests, context: Context, request: Request) -> list[HeadRequest]:
    marked = _counterpart(replace(requests, with_mentions=True), context, request)
    return [HeadRequest(marked.prompt, [request.targets[target] for target in request.wanted])]


def _head_rows(request: Request, scores: list[list[HeadScores]]) -> Rows:
    for target, found in zip(request.wanted, scores[0], strict=True):
        by_token = {
            "attention": found.attention,
            "answer_attention": found.mention_attention,
            "ecs": found.ecs,
        }
        yield {"target": target} | {name: None if v is None else v.mean(-1).tolist() for name, v in by_token.items()}


def _patch_job(requests: Requests, context: Context, request: Request) -> tuple[Request, Request]:
    if len(request.targets) < 2:
        raise _CannotRun(TOO_LONG if context.substitute else "it has no substitute")
    if (baseline := requests.reference(context)) is context:
        raise _CannotRun("it has no baseline")
    return _counterpart(requests, baseline, request), request


def _patch_rows(request: Request, patched: Patched) -> Rows:
    (target,) = request.wanted
    margins = dict(zip(COMPONENTS, (-np.diff(patched.patched)[..., 0]).tolist(), strict=True))
    before, after = (float(gold - substitute) for gold, substitute in (patched.source, patched.edited))
    yield {"target": target, "baseline_margin": before, "margin": after, **margins}


def _attribution_job(requests: Requests, context: Context, request: Request) -> list[Request]:
    """Only the last prompt loses the passage: what earlier stages wrote stays."""
    passages = context.passages
    shorter = (replace(context, passages=passages[:index] + passages[index + 1 :]) for index in range(len(passages)))
    without = (replace(_counterpart(requests, other, request), builds_on=(0,)) for other in shorter)
    return [replace(one, with_lens=False) for one in (request, *without)]


def _attribution_rows(request: Request, scores: list[dict[str, Scores]]) -> Rows:
    spans = request.prompt.passage_spans
    for target in request.wanted:
        whole, *without = (float(found[target].logprobs.sum(dtype="float64")) for found in scores)
        yield {
            "target": target,
            "logprob": whole,
            "logprob_without": without,
            "attention": scores[0][target].attention[:, : len(spans)].mean(0).tolist(),
            "passage_tokens": [end - start for start, end in spans],
        }


def _has_passages(context: Context) -> bool:
    return bool(context.passages)


_ANALYSES = {
    "heads": _Analysis("Reading heads", "read_heads", _has_passages, _head_job, _head_rows),
    "patches": _Analysis("Patching", "patch", lambda context: bool(context.baseline), _patch_job, _patch_rows),
    "attributions": _Analysis("Leaving passages out", "score", _has_passages, _attribution_job, _attribution_rows),
}
