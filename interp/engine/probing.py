"""Running the probes that a folder lacks, as one job for each example and method."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from interp import progress
from interp.conditions.context import Context, Skip
from interp.engine.responses import Responses
from interp.engine.targets import Requests
from interp.engine.workspace import Workspace
from interp.model.requests import Request, Scores

Label = list[tuple[str, Context, Request]]  # for each request of a job, its method and context


def run_probes(workspace: Workspace) -> None:
    missing = workspace.missing("probes", workspace.plan.contexts)
    responses = Responses(workspace)
    if not missing:
        return
    workers = workspace.workers  # before a server is put to work, in case the weights cannot be had
    of_stages = [Requests(workspace, responses, stage) for stage in workspace.plan.probed_stages]
    work = [(requests, requests.prepare(missing)) for requests in of_stages]
    with progress.task("Probing", len(missing)) as advance:

        def jobs() -> Iterator[tuple[Label, list[Request]]]:
            for requests, contexts in work:
                for _, of_example in groupby(contexts, key=lambda context: context.example_id):
                    label, skips = _job(requests, list(of_example), missing)
                    workspace.writer.add("skipped", [skip.row() for skip in skips])
                    advance(len(skips))
                    yield label, [request for _, _, request in label]

        for label, index, scores in workers.probe(jobs()):
            rows = list(_rows(workspace, *label[index], scores))
            workspace.writer.add("probes", rows)
            advance(len(rows))


def _job(
    requests: Requests, contexts: list[Context], missing: set[tuple[str, str, str, str]]
) -> tuple[Label, list[Skip]]:
    """Finished requests stay in the job, so that a resumed one builds on the same passes and rounds the same way."""
    method = requests.stage.method
    label = Label()
    skips = []
    first_of: dict[str | None, int] = {}
    for context in sorted(contexts, key=lambda context: context.baseline is not None):
        key = (context.example_id, context.condition, method)
        for found in requests.of(context):
            if isinstance(found, Skip):
                skips += [found] if (*key, found.target) in missing else []
                continue
            # Never on a third condition, or a row would round by which others were asked for.
            builds_on = tuple(first_of[name] for name in (context.baseline, context.condition) if name in first_of)
            wanted = tuple(target for target in found.wanted if (*key, target) in missing)
            first_of.setdefault(context.condition, len(label))
            label.append((method, context, replace(found, wanted=wanted, builds_on=builds_on)))
    return label, skips


def _rows(
    workspace: Workspace, method: str, context: Context, request: Request, scores: dict[str, Scores]
) -> Iterator[dict[str, Any]]:
    prompt = request.prompt
    totals = [float(found.logprobs.sum(dtype="float64")) for found in scores.values()]
    for target in request.wanted:
        found = scores[target]
        assert found.pks is not None
        yield {
            "example_id": context.example_id,
            "method": method,
            "condition": context.condition,
            "target": target,
            "prompt_ids": prompt.ids,
            "target_ids": request.targets[target],
            "target_tokens": [workspace.encoder.decode([id_]) for id_ in request.targets[target]],
            "logprobs": found.logprobs.tolist(),
            "margin": totals[0] - totals[1] if len(totals) == 2 else None,
            "pks": found.pks.tolist(),
            "passage_spans": prompt.passage_spans,
            "attention": found.attention[:, : len(prompt.passage_spans)].tolist(),
            "attention_entropy": found.attention_entropy.tolist(),
            "sections": list(prompt.section_spans),
            "section_spans": list(prompt.section_spans.values()),
            "section_attention": found.attention[:, len(prompt.passage_spans) :].tolist(),
        }
