"""Reading supplied responses, for a detector. Those to one question share its prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from interp import progress
from interp.conditions.context import Context, Skip
from interp.engine.workspace import TOO_LONG, Workspace
from interp.methods.prompting import stage_prompt
from interp.metrics.answers import sentence_spans
from interp.model.requests import HeadRequest, HeadScores

Label = list[tuple[Context, tuple[int, ...]]]  # each response of a job, with its ids


def read_signals(workspace: Workspace, baseline_tokens: int) -> None:
    folder = workspace.folder
    groups = dict[Any, list[Context]]()
    done = folder.keys("signals", ["example_id"]) | folder.keys("skipped", ["example_id"])
    for context in workspace.plan.contexts:
        if (context.example_id,) not in done:
            groups.setdefault((context.question, context.passages), []).append(context)
    if not groups:
        return
    workers = workspace.workers
    with progress.task("Reading responses", sum(map(len, groups.values()))) as advance:

        def jobs() -> Iterator[tuple[Label, list[HeadRequest]]]:
            for contexts in groups.values():
                label, requests = _job(workspace, contexts, baseline_tokens)
                advance(len(contexts) - len(label))
                if label:
                    yield label, requests

        for label, (with_passages, without) in workers.each("read_heads", jobs()):
            rows = [
                _row(workspace, *response, *scores)
                for response, *scores in zip(label, with_passages, without, strict=True)
            ]
            workspace.writer.add("signals", rows)
            advance(len(rows))


def _job(workspace: Workspace, contexts: Sequence[Context], baseline_tokens: int) -> tuple[Label, list[HeadRequest]]:
    (stage,) = workspace.plan.stages
    encoder = workspace.encoder
    first = contexts[0]
    window = workspace.metadata.context_window
    texts = [stage_prompt(workspace.templates, stage, first.question, shown, {}) for shown in (first.passages, ())]
    prompt, closed_book = map(encoder.encode, texts)
    label = Label()
    for context in contexts:
        ids = encoder.continuation(texts[0].reply.rpartition("\n")[2], context.response or "")
        if (needed := max(len(prompt.ids), len(closed_book.ids)) + len(ids)) <= window:
            label.append((context, ids))
        else:
            skip = Skip(context.example_id, context.condition, TOO_LONG, stage.method, "response", analysis="signals")
            workspace.writer.hold("skipped", [replace(skip, detail=f"{needed:,} tokens, where {window:,} fit").row()])
    targets = [ids for _, ids in label]
    return label, [HeadRequest(prompt, targets, baseline_tokens, with_pks=True), HeadRequest(closed_book, targets, 0)]


def _row(
    workspace: Workspace, context: Context, ids: tuple[int, ...], scores: HeadScores, closed_book: HeadScores
) -> dict[str, Any]:
    text = context.response or ""
    spans = list[list[int]]()
    counts = list[int]()
    whole = sentence_spans(text)
    for (start, end), count in zip(
        whole, workspace.encoder.count_by_piece(ids, [text[a:b] for a, b in whole]), strict=True
    ):
        if count:
            spans.append([start if spans else 0, end])
            counts.append(count)
        elif spans:  # all its characters lie in the last token of the one before
            spans[-1][1] = end
    by_sentence = np.split(scores.attention, np.cumsum(counts)[:-1], -1)
    return {
        "example_id": context.example_id,
        "sentence_spans": spans,
        "sentence_tokens": counts,
        "logprobs": scores.logprobs.tolist(),
        "logprobs_closed_book": closed_book.logprobs.tolist(),
        "attention": [tokens.mean(-1).tolist() for tokens in by_sentence],
        "pks": None if scores.pks is None else scores.pks.mean(-1).tolist(),
        "ecs": None if scores.ecs is None else scores.ecs.mean(-1).tolist(),
    }
